"""Questions to the user, and the rules for which keys may answer them."""
