"""Conversations that the model starts, each for one task."""
