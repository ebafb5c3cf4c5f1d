"""`onlearn compile`. A kernel is compiled for the arguments of a real call, so models are put to work."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import cycle, islice, product
from typing import TYPE_CHECKING, Any, get_args

import click

from onlearn._text import plain
from onlearn.cli.failures import Failure, unwinding_on_sigterm
from onlearn.cli.output import note
from onlearn.cli.values import plugin_option
from onlearn.client.sync import Client
from onlearn.protocol.errors import Invalid, PluginFailed, TooLarge, Unsupported
from onlearn.protocol.requests import TaskName, parse_choice
from onlearn.testing.scratch import scratch_client

if TYPE_CHECKING:
    from onlearn.sdk import Extractor

Extractors = Mapping[str, "type[Extractor]"]

_MODEL = "compiling"
# Enough for trees to split and batch learners to refit.
_LESSONS = 300


@click.command("compile")
@plugin_option("extractor", "Only this extractor, by default with the learner that it recommends.")
@plugin_option("learner", "Only this learner.")
def compile_command(extractor: Any, learner: Any) -> None:
    """Compile the plugins' kernels now, so that no model's first request waits for that.

    Run it as the daemon's user, with its NUMBA_CACHE_DIR, after each installation or upgrade.
    """
    with unwinding_on_sigterm(), scratch_client(note) as client:
        extractors = _installed_extractors()
        # A learner sees only the kind of the features, so one extractor of each kind will do.
        at_hand = {name: plugin for name, plugin in extractors.items() if not plugin.downloads}
        of_each_kind = {plugin.kind: name for name, plugin in sorted(at_hand.items()) if plugin.examples}
        of_all_kinds = list(of_each_kind.values())
        compiler = _Compiler(client, extractors)
        if extractor is None and learner is None:
            for name in at_hand:
                compiler.compile([name], None)
            for listed in client.plugins()["learners"]:
                compiler.compile(of_all_kinds, listed["name"])
        else:
            compiler.compile(of_all_kinds if extractor is None else [extractor], learner)
    if compiler.failed:
        raise Failure(f"a plugin failed in {', '.join(compiler.failed)}")
    if not compiler.compiled:
        raise Failure("nothing was compiled")


def _installed_extractors() -> Extractors:
    import structlog

    from onlearn.sdk.registry import Registry

    # The daemon logs the same faults, and those are passed on.
    structlog.configure(processors=[], logger_factory=structlog.ReturnLoggerFactory())
    return Registry().extractors


def _name(choice: Any) -> str:
    return str(parse_choice(choice)[0])


class _Compiler:
    def __init__(self, client: Client, extractors: Extractors) -> None:
        self._client, self._extractors = client, extractors
        self.compiled = 0
        self.failed: list[str] = []

    def compile(self, extractors: list[Any], learner: Any) -> None:
        """Few learners suit every kind and task, so what `create` refuses is told only if it refuses all."""
        refusals: dict[str, str] = {}
        accepted = False
        for extractor, task in product(extractors, get_args(TaskName)):
            pair = _name(extractor) if learner is None else f"{_name(extractor)} with {_name(learner)}"
            try:
                self._client.create(_MODEL, extractor, learner, task=task)
            except (Invalid, TooLarge) as error:
                refusals.setdefault(pair, error.message)
            except PluginFailed:
                self.failed.append(f"{pair} ({task})")
            else:
                accepted = True
                self._compile_model(_name(extractor), task)
        if not accepted:
            for pair, reason in refusals.items():
                note(f"Skipped {pair}: {reason}")

    def _compile_model(self, extractor: str, task: str) -> None:
        pair = f"{extractor} with {self._client.describe(_MODEL)['learner']['name']}"
        try:
            _put_to_work(self._client, self._extractors[extractor].examples, task)
        except (Invalid, TooLarge) as error:
            note(f"Skipped {pair} ({task}) for want of samples that suit it: {error.message}")
        except PluginFailed:
            self.failed.append(f"{pair} ({task})")
        else:
            self.compiled += 1
            print(plain(f"{pair}: {task}"), flush=True)
        self._client.drop(_MODEL)


def _put_to_work(client: Client, examples: Any, task: str) -> None:
    if len(examples) < 2:
        raise Invalid("the extractor declares fewer than two `examples`")
    xs = list(islice(cycle(examples), _LESSONS))
    ys: list[Any] = [int(at % len(examples) == 0) for at in range(_LESSONS)]
    first: Any = 1
    if task == "transcribe":
        # Its lessons are dear, and a few use all its kernels.
        xs, ys, first = xs[:3], ["o", "l", "o"], "o"
        client.learn(_MODEL, xs[0], first)
        client.predict(_MODEL, xs[0], pattern=".+")
    with suppress(Unsupported):
        client.observe_many(_MODEL, xs, user="somebody")
    if task != "cluster":
        client.learn(_MODEL, xs[0], first, id="first")
        client.learn_many(_MODEL, xs, ys)
        client.learn(_MODEL, xs[1], ys[1], user="somebody")
        client.feedback(_MODEL, "first", ys[1])
    client.fit(_MODEL)
    client.predict(_MODEL, xs[0], user="somebody")
    client.predict_many(_MODEL, xs)
    with suppress(Unsupported):
        client.predict(_MODEL, xs[0], explain=True)
    with suppress(Unsupported):
        client.request("inspect", model=_MODEL)
    # This saves, restores and replays it.
    client.request("forget", model=_MODEL, user="somebody")
