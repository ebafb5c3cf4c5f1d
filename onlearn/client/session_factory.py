"""Chooses between one daemon and a cluster."""

from typing import TYPE_CHECKING, TypeAlias

from onlearn.client.session import Session
from onlearn.client.settings import CLUSTER, ClientSettings

if TYPE_CHECKING:
    from onlearn.client.cluster.router import Router

AnySession: TypeAlias = "Session | Router"


def open_session(settings: ClientSettings) -> AnySession:
    if not settings.endpoint.startswith(CLUSTER):
        return Session(settings)
    from onlearn.client.cluster.router import Router

    return Router(settings)
