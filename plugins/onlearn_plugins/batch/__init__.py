"""Linear and kernel machines that train on a whole set."""
