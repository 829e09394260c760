"""What `vivace WORD` runs. Each module has `run(parser, words)`, which returns the exit code."""
