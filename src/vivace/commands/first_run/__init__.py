"""Choosing a model: at the first run, and with /auth."""
