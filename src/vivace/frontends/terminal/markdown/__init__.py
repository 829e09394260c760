"""Draws an answer's Markdown while it streams."""
