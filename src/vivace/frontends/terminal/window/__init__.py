"""The rest of the window: the redrawn area, the status line, the title and the full view."""
