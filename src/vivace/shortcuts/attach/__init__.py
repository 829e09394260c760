"""Puts what the model is about to ask for in front of it, so that the round never happens."""
