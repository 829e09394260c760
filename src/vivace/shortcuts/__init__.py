"""Ways to save a round or make one cheaper, each a plugin of the loop."""
