"""Fetches a page as Markdown."""
