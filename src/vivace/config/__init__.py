"""Reads what users write: settings, dotenv files, extensions, skill files and agent files."""
