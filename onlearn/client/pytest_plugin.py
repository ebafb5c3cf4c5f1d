"""A pytest fixture that gives a running daemon."""
