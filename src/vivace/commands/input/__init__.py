"""What `@path` and `!command` do to a message."""
