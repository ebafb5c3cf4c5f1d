"""Sends each request to its shard of a cluster."""
