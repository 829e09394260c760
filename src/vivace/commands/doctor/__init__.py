"""Finds what is broken, what is not supported, and what makes turns slow."""
