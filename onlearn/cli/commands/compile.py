"""`onlearn compile`."""

from itertools import product
from typing import Any, get_args

import click

from onlearn._text import plain
from onlearn.cli.exercises import Extractors, installed_extractors, put_to_work
from onlearn.cli.failures import Failure, unwinding_on_sigterm
from onlearn.cli.output import note
from onlearn.cli.values import plugin_option
from onlearn.client.sync import Client
from onlearn.protocol.errors import Invalid, PluginFailed, TooLarge
from onlearn.protocol.requests import TaskName, parse_choice
from onlearn.testing.scratch import scratch_client

_MODEL = "compiling"


@click.command("compile")
@plugin_option("extractor", "Only this extractor, by default with the learner that it recommends.")
@plugin_option("learner", "Only this learner.")
def compile_command(extractor: Any, learner: Any) -> None:
    """Compile the plugins' kernels now, so that no model's first request waits for that.

    Run it as the daemon's user, with its NUMBA_CACHE_DIR, after each installation or upgrade.
    """
    with unwinding_on_sigterm(), scratch_client(note) as client:
        extractors = installed_extractors()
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
            put_to_work(self._client, _MODEL, self._extractors[extractor].examples, task)
        except (Invalid, TooLarge) as error:
            note(f"Skipped {pair} ({task}) for want of samples that suit it: {error.message}")
        except PluginFailed:
            self.failed.append(f"{pair} ({task})")
        else:
            self.compiled += 1
            print(plain(f"{pair}: {task}"), flush=True)
        self._client.drop(_MODEL)
