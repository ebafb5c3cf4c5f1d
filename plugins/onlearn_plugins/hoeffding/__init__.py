"""Decision trees that grow from a stream."""
