"""A model in memory. Nothing here has a lock, a thread or a file."""
