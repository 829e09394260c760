"""Vivace's version, where every package can import it."""

__version__ = "0.1.0"
