"""Watches a model's lessons for signs of trouble."""
