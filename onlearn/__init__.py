"""A daemon that learns while it serves."""
