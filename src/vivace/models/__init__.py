"""Talks to model servers: wire formats, the transport, and the embedded model."""
