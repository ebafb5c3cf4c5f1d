"""Compares learners on the same samples."""
