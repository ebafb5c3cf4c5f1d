"""The data folder: journal, snapshots, held samples and the format version."""
