"""Where a client connects, and how patient it is."""

import os
from dataclasses import dataclass

from onlearn.client.keys import ClientKey
from onlearn.protocol.limits import Limits

TIMEOUT = 900.0
WAIT = 5.0
CLUSTER = "cluster://"
# Long enough for Ray to give up a node, and for its shards to start elsewhere.
CLUSTER_WAIT = 120.0


@dataclass(frozen=True, slots=True)
class ClientSettings:
    endpoint: str
    timeout: float
    wait: float
    limits: Limits
    key: ClientKey | None = None

    def __post_init__(self) -> None:
        if not (self.timeout > 0 and self.wait > 0):
            raise ValueError("timeout and wait must be more than 0 seconds")


def find_endpoint(given: str | None) -> str:
    if endpoint := given or os.environ.get("ONLEARN_ENDPOINT"):
        return endpoint
    from onlearn._paths import default_endpoint

    return default_endpoint()
