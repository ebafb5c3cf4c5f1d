"""Recognition by the local hull of near examples."""
