"""Makes a long history shorter."""
