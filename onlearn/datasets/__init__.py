"""Generated samples: the starter alphabet, and those of the demo."""
