"""Ordinary clients that speak another protocol."""
