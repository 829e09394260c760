"""Runs skills, for the model and as slash commands."""
