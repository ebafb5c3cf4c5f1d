"""A default that needs no tuning."""
