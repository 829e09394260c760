"""Defines what a feature or a shortcut may use, and how it registers."""
