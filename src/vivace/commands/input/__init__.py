"""Handles `@path` mentions, `!command` lines and the expansion of custom commands."""
