"""The definition index: finds the code that a prompt describes, and attaches it."""
