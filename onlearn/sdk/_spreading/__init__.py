"""What the daemon wraps round a classifier that is to make the most of few labels."""
