"""Builds and shortens what the model is told."""
