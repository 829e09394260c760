"""Serves an editor through the Agent Client Protocol."""
