"""Whatever reads or rewrites a model's journal: undoing, following, trimming and snapshots."""
