"""The field in which the user writes, and its menu."""
