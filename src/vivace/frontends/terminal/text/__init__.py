"""Styled lines of text, the form of all that is drawn."""
