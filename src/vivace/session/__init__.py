"""Builds one conversation from the packages below, and runs its turns."""
