"""What can stand in a cluster's way."""

from onlearn._refusal import Refused


class ClusterRefused(Refused):
    """A cluster that cannot be started, stopped or changed so."""


class Superseded(Exception):
    """Another process has claimed the shard since this one did."""
