"""Analyses a shell line: its commands, and what they read and write. It decides nothing."""
