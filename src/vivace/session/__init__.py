"""Puts one conversation together from the layers below, and runs its turns."""
