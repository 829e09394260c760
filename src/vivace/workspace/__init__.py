"""Paths, text files, globs and ignore files."""
