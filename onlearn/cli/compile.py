"""`onlearn compile`. A kernel is compiled for the arguments of a real call, so models are put to work."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import cycle, islice
from typing import TYPE_CHECKING, Any, Literal

import click

from onlearn.cli.output import plain
from onlearn.cli.values import plugin_option
from onlearn.client.blocking import Client
from onlearn.client.private import PrivateDaemon
from onlearn.wire.errors import Invalid, Unsupported

if TYPE_CHECKING:
    from onlearn.engine.registry import Registry

_MODEL = "compiling"
# Enough for trees to split and batch learners to refit.
_LESSONS = 300
_TASKS: tuple[Literal["classify", "regress"], ...] = ("classify", "regress")


@click.command("compile")
@plugin_option("extractor", "Only this extractor, by default with the learner that it recommends.")
@plugin_option("learner", "Only this learner.")
def command(extractor: Any, learner: Any) -> None:
    """Compile the plugins' kernels now, so that no model's first request waits for that.

    Run it as the daemon's user, with its NUMBA_CACHE_DIR, after each installation or upgrade.
    """
    from onlearn.engine.registry import Registry

    registry, used = Registry(), False
    refusal = Invalid("no plugin is installed")
    with tempfile.TemporaryDirectory() as folder, PrivateDaemon(folder) as daemon:
        client = Client(daemon.endpoint)
        for pair in _pairs(registry, extractor, learner):
            examples = registry.extractors.classes[registry.extractors.choose(pair[0]).name].examples
            for task in _TASKS if examples else ():
                try:
                    names = _put_to_work(client, *pair, task, examples)
                except Invalid as error:
                    refusal = error if task == "classify" else refusal
                    continue
                used = True
                print(plain(f"{names}: {task}"), flush=True)
    if not used:
        raise refusal


def _pairs(registry: "Registry", extractor: Any, learner: Any) -> Iterator[tuple[Any, Any]]:
    if extractor is not None:
        yield extractor, learner
        return
    extractors = registry.extractors.classes
    if learner is None:
        yield from ((name, None) for name in extractors)
    # A learner sees only the kind of the features, so one extractor of each kind will do.
    of_each_kind = {plugin.kind: name for name, plugin in sorted(extractors.items()) if plugin.examples}
    for choice in registry.learners.classes if learner is None else [learner]:
        yield from ((name, choice) for name in of_each_kind.values())


def _put_to_work(
    client: Client, extractor: Any, learner: Any, task: Literal["classify", "regress"], examples: Any
) -> str:
    xs = list(islice(cycle(examples), _LESSONS))
    ys = [int(at % len(examples) == 0) for at in range(_LESSONS)]
    client.create(_MODEL, extractor, learner, task=task)
    try:
        client.learn(_MODEL, xs[0], 1, id="first")
        client.learn_many(_MODEL, xs, ys)
        client.learn(_MODEL, xs[1], 0, user="somebody")
        client.feedback(_MODEL, "first", 0)
        client.fit(_MODEL)
        client.predict(_MODEL, xs[0], user="somebody")
        client.predict_many(_MODEL, xs)
        with suppress(Unsupported):
            client.predict(_MODEL, xs[0], explain=True)
        with suppress(Unsupported):
            client.request("inspect", model=_MODEL)
        # This saves, restores and replays it.
        client.request("forget", model=_MODEL, user="somebody")
        described = client.describe(_MODEL)
    finally:
        client.drop(_MODEL)
    return f"{described['extractor']['name']} with {described['learner']['name']}"
