"""The daemon process: sockets, threads, signals and logs."""
