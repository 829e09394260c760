"""Translates the permissions, hooks and MCP servers of Claude Code and Codex into settings."""
