"""Models and the operations on them. No sockets, no SQL, and no clock of its own."""
