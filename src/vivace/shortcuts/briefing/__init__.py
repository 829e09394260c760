"""Tells the model what it would spend its first round asking: git, layout, how to test."""
