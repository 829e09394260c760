"""The loop and its types. Nothing here knows a terminal, a file, a setting or a provider."""
