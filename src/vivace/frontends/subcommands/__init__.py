"""The subcommands. Each module has `run(parser, words)`, which returns the exit code."""
