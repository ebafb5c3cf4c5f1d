"""Which models are in memory, and how a request gets hold of one."""
