"""One package for each ability, with its tools, plugins and slash commands."""
