"""Slash commands, each declared once for every front end."""
