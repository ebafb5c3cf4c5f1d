"""Spam filters."""
