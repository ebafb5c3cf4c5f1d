"""onlearn's speed, as ratios to peers in the same run. See docs/performance.md."""
