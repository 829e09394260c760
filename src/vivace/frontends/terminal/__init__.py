"""The interactive front end. It draws inline, and finished lines stay in the scrollback."""
