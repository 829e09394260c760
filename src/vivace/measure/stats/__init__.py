"""Computes statistics from the decision log, and compares each with its target."""
