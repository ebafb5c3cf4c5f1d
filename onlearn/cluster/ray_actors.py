"""Makes and ends a cluster's actors on a Ray cluster that is already running."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from onlearn.client.cluster.shard_map import Cluster
from onlearn.cluster.errors import ClusterRefused

_NAMESPACE = "onlearn"


class Placer:
    def __init__(self, ray: Any) -> None:
        self._ray = ray

    def cpus(self) -> float:
        return float(self._ray.cluster_resources().get("CPU", 0))

    def match(self, root: str, cluster: Cluster, cpus: float) -> None:
        """Afterwards Ray has an actor for each shard of the cluster's present run, and none of any other."""
        from onlearn.cluster.actor import Shard

        ray, run = self._ray, cluster.run
        wanted = [f"{cluster.id}/{run.id}/{shard}" for shard in range(cluster.shards)] if run else []
        for name in set(ray.util.list_named_actors()).difference(wanted):
            if name.startswith(f"{cluster.id}/"):
                with suppress(ValueError):
                    ray.kill(ray.get_actor(name), no_restart=True)
        actor = ray.remote(Shard)
        for shard, name in enumerate(wanted):
            assert run is not None
            actor.options(
                name=name,
                get_if_exists=True,
                lifetime="detached",
                max_restarts=-1,
                num_cpus=cpus,
                scheduling_strategy="SPREAD",
            ).remote(root, run.id, shard, run.patience)


@contextmanager
def connected(address: str) -> Iterator[Placer]:
    if address in ("", "local"):
        raise ClusterRefused("onlearn starts no Ray of its own; give the head's HOST:PORT with --ray")
    if "://" in address:
        # Ray would take any URL, the dashboard's too, for the address of a Ray Client server.
        raise ClusterRefused(
            f"{address} is a URL; give the head's HOST:PORT with --ray, on one of Ray's nodes"
        )
    # Ray puts this in the place of "auto", unchecked.
    os.environ.pop("RAY_ADDRESS", None)
    # Ray reads both on import. The second keeps this process from finding its own address by way of a
    # public DNS server; it takes that of the node on which it runs.
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    try:
        import ray
    except ImportError:
        raise ClusterRefused("a cluster needs Ray; install it with pip install 'onlearn[cluster]'") from None
    try:
        ray.init(address, namespace=_NAMESPACE, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise ClusterRefused(
            f"cannot join Ray at {address} ({error}); run this on one of its nodes, and check --ray"
        ) from None
    try:
        yield Placer(ray)
    finally:
        ray.shutdown()
