"""Front ends draw events and send input. They hold no agent logic."""
