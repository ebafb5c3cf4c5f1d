"""Reads samples from files, a line at a time."""
