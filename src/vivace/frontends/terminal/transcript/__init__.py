"""The conversation as it is drawn: from events to lines. `view.py` is the way in."""
