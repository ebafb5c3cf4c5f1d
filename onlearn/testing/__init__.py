"""A real daemon for a program's own tests."""
