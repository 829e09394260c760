"""MCP servers. `session`, `stdio`, `remote` and `oauth` import the SDK, so they load late."""
