"""Reads and draws diffs."""
