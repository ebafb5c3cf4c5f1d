"""Work for a model. A kernel is compiled for the arguments of a real call."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import cycle, islice
from typing import TYPE_CHECKING, Any

from onlearn.client.sync import Client
from onlearn.protocol.errors import Invalid, Unsupported

if TYPE_CHECKING:
    from onlearn.sdk import Extractor

Extractors = Mapping[str, "type[Extractor]"]

# Enough for trees to split and batch learners to refit.
_LESSONS = 300


def installed_extractors() -> Extractors:
    import structlog

    from onlearn.sdk.registry import Registry

    # The daemon logs the same faults, and those are passed on.
    structlog.configure(processors=[], logger_factory=structlog.ReturnLoggerFactory())
    return Registry().extractors


def give_first_lessons(client: Client, model: str, examples: Any, task: str) -> None:
    """And asks a first question."""
    xs = list(examples[:2]) * 2
    if task in ("anomaly", "cluster"):
        client.observe_many(model, xs)
    else:
        client.learn_many(model, xs, ["o", "l"] * 2 if task == "transcribe" else [0, 1] * 2)
    client.predict(model, xs[0])


def put_to_work(client: Client, model: str, examples: Any, task: str) -> None:
    if len(examples) < 2:
        raise Invalid("the extractor declares fewer than two `examples`")
    xs = list(islice(cycle(examples), _LESSONS))
    ys: list[Any] = [int(at % len(examples) == 0) for at in range(_LESSONS)]
    first: Any = 1
    if task == "transcribe":
        # Its lessons are dear, and a few use all its kernels.
        xs, ys, first = xs[:3], ["o", "l", "o"], "o"
        client.learn(model, xs[0], first)
        client.predict(model, xs[0], pattern=".+")
    with suppress(Unsupported):
        client.observe_many(model, xs, user="somebody")
    if task != "cluster":
        client.learn(model, xs[0], first, id="first")
        client.learn_many(model, xs, ys)
        # Some pairs cannot keep a user's lesson private, and refuse it.
        with suppress(Invalid):
            client.learn(model, xs[1], ys[1], user="somebody")
        client.feedback(model, "first", ys[1])
    client.fit(model)
    client.predict(model, xs[0], user="somebody")
    client.predict_many(model, xs)
    with suppress(Unsupported):
        client.predict(model, xs[0], explain=True)
    with suppress(Unsupported):
        client.request("inspect", model=model)
    # This saves, restores and replays it.
    client.request("forget", model=model, user="somebody")
