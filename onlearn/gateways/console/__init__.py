"""The web console: a client of the daemon that speaks HTTP."""
