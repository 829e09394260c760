"""Reads the instructions, skills, commands and agent files of Claude Code and Codex in place."""
