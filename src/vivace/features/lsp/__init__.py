"""Language servers: their settings, their processes, and the tool that asks them."""
