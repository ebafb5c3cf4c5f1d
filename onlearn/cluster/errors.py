"""What can stand in a cluster's way."""


class ClusterRefused(Exception):
    """The message gives the cure."""


class Superseded(Exception):
    """Another process has claimed the shard since this one did."""
