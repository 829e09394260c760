"""Which model writes a round, and how hard it thinks."""
