"""What the daemon and its clients agree on. No I/O happens here."""
