"""Lets the model send its answer with its last calls, and shows it only if they all succeed."""
