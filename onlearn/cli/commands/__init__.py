"""The commands. Those that start slowly, or must start quickly, have a module to themselves."""
