"""Decides when each request may run. It has no socket and no thread."""
