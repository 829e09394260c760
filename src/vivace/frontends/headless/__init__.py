"""The front end for scripts: one prompt or a stream-json session, with no terminal."""
