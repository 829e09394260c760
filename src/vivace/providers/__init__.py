"""Chooses servers and models from the settings, and measures their speed."""
