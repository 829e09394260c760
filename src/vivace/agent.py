"""Puts one conversation together."""
