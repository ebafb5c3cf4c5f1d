"""What `spamd` and `filter` know of mail: a message's identity, a verdict, and its header fields."""
