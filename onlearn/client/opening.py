"""Chooses between one daemon and a cluster."""

from typing import TYPE_CHECKING, TypeAlias

from onlearn.client.exchange import Exchange
from onlearn.client.settings import CLUSTER, Settings

if TYPE_CHECKING:
    from onlearn.client.routing import Router

AnyExchange: TypeAlias = "Exchange | Router"


def open_exchange(settings: Settings) -> AnyExchange:
    if not settings.endpoint.startswith(CLUSTER):
        return Exchange(settings)
    from onlearn.client.routing import Router

    return Router(settings)
