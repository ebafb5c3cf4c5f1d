"""The protocol's operations, a module per group. Each takes the engine, the request and the call."""
