"""Runs the hooks that users declare. It is loaded only where there is one."""
