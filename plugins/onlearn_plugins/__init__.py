"""The built-in extractors and learners: a folder per family, a file per algorithm."""
