"""The interactive front end. It draws inline, and leaves what is finished to the scrollback."""
