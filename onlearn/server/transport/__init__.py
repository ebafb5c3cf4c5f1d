"""The sockets, and what waits on each connection."""
