"""Figures from the decision log, each beside its mark."""
