"""What only a running daemon shows: the fields of replies and of some events, routes and metrics."""

import re
import tempfile
from contextlib import suppress

from prometheus_client.parser import text_string_to_metric_families

from onlearn import AsyncClient, Client, OnlearnError
from onlearn.gateways.console.access import Access
from onlearn.gateways.console.application import application
from onlearn.gateways.console.client_pool import ClientPool
from onlearn.gateways.console.metrics import exposition
from onlearn.testing import Daemon
from tests.compatibility.surface.facts import offer
from tests.support.daemons import events, eventually

# Maps whose keys are a user's or a plugin's, or are pinned elsewhere.
_OPAQUE = re.compile(r"(.*\.)?(x|settings|data|extractor|learner|requests|errors|changed_fields)")
_OF_THE_PAGE = ("/page/", "/static")
_SETTINGS = ("--summary-seconds", "0.1", "--disk-budget", "1GiB")


def facts():
    with (
        tempfile.TemporaryDirectory() as folder,
        Daemon(folder, _SETTINGS) as daemon,
        Client(daemon.endpoint) as client,
    ):
        yield from _replies(client)
        yield from _metrics(exposition(client.stats(), names_models=True).decode())
        yield from _routes(daemon.endpoint)
        yield from _events(daemon, client)


def _replies(client):
    found = set()

    def ask(op, model=None, refused=False, **fields):
        try:
            reply = client.request(op, **fields, **({"model": model} if model else {}))
        except OnlearnError as error:
            if not refused:
                raise
            found.update(offer(f"error {error.code}", name) for name in error.details)
            return None
        found.update(offer(f"reply {op}", path) for path in _paths(reply))
        return reply

    for visit in (_classify, _regress, _quote_examples, _move, _outrun_the_history, _drift, _misname):
        visit(ask)
    for op in ("ping", "plugins", "models", "receipts", "stats"):
        ask(op)
    return found


def _routes(endpoint):
    console = application(ClientPool(lambda: AsyncClient(endpoint)), Access("token"))
    for route in console.router.routes():
        if route.method != "HEAD" and not route.resource.canonical.startswith(_OF_THE_PAGE):
            yield offer("console", f"{route.method} {route.resource.canonical}")


def _events(daemon, client):
    """Those whose fields cannot be read from the source."""

    def repeated():
        with suppress(OnlearnError):
            client.describe("absent")
        return events(daemon, "repeated")

    yield from (offer("log repeated", name) for name in eventually(repeated)[0].keys() & {"of", "times"})
    summaries = eventually(lambda: _summaries(daemon, "drifting") and _summaries(daemon, "values"))
    for entry in (*summaries, *_summaries(daemon, "drifting"), *events(daemon, "drift_detected")):
        yield from (offer(f"log {entry['event']}", name) for name in entry)


def _summaries(daemon, model):
    return [entry for entry in events(daemon, "model_summary") if entry["model"] == model]


def _paths(value, path=""):
    if isinstance(value, list):
        for each in value:
            yield from _paths(each, f"{path}[]")
    elif isinstance(value, dict) and not _OPAQUE.fullmatch(path):
        for name, each in value.items():
            inner = f"{path}.{'OP' if path == 'latency' else name}".removeprefix(".")
            yield inner
            yield from _paths(each, inner)


def _metrics(text):
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            yield f"metric {sample.name}: is a {family.type}"
            yield from (offer(f"metric {sample.name}", label) for label in sample.labels)


def _teach(ask, model, xs, ys, **shaping):
    """Every request that gives predictions. `xs` are two lists or texts."""
    ask("learn_many", model, xs=xs * 3, ys=ys * 3, ids=list("abcdef"), **shaping)
    for y in (ys[0], ys[0], ys[1]):
        ask("learn", model, x=xs[0], y=y, id="taught", **shaping)
    ask("predict", model, x=xs[0], id="held", explain=True, **shaping)
    ask("predict_many", model, xs=xs, ids=["first", "second"], **shaping)
    ask("append", model, id="growing", x=xs[0], **shaping)
    ask("held", model)
    for y in (ys[0], ys[0], ys[1]):
        ask("feedback", model, id="held", y=y, **shaping)
    ask("feedback_many", model, ids=["first"], ys=ys[:1])
    ask("describe", model)
    ask("history", model)


def _classify(ask):
    ask("create", "words", extractor="text", learner="naive_bayes")
    _teach(ask, "words", ["red", "blue"], ["warm", "cold"], top=2, losses=[["stay", "warm", 1]])
    for op in ("inspect", "fit", "snapshot"):
        ask(op, "words")
    ask("configure", "words", watch="errors")
    ask("learn_many", "words", xs=["red", 5], ys=["warm", "warm"], refused=True)
    ask("append", "words", id="growing", x="gap", at=9, refused=True)
    ask("discard", "words", id="growing")
    ask("rescue", "words", dry_run=True)
    ask("fork", "words", to="follower", follow=True)
    ask("forget", "words", ids=["a"])
    ask("rollback", "words", to=4)


def _regress(ask):
    ask("create", "values", extractor="vector", learner="widrow_hoff", task="regress")
    _teach(ask, "values", [[0.0, 1.0], [1.0, 0.0]], [1.5, 2.5])


def _quote_examples(ask):
    ask("create", "pen", extractor="ink", learner="nearest_hull")
    _teach(ask, "pen", [[[[0, 0], [0, 9]]], [[[0, 0], [9, 0]]]], ["down", "across"])


def _move(ask):
    exported = ask("export", "values")
    ask("import", "copy", transfer="one", data=exported["data"][:10])
    ask("import", "copy", transfer="one", data=b"gap", offset=99, refused=True)
    ask("import", "copy", transfer="two", data=exported["data"], last=True)
    ask("rename", "copy", to="renamed")
    ask("drop", "renamed")


def _outrun_the_history(ask):
    ask("create", "leader", extractor="text", learner="naive_bayes")
    ask("fork", "leader", to="short", follow=True)
    ask("configure", "short", history={"samples": 1})
    ask("learn_many", "leader", xs=["red"] * 9, ys=["warm"] * 9, ids=list("abcdefghi"))
    eventually(lambda: ask("describe", "short")["oldest"] > 2)
    ask("rollback", "short", to=0, refused=True)
    ask("forget", "leader", ids=["a"])


def _drift(ask):
    ask("create", "drifting", extractor="text", learner="naive_bayes")
    ask("learn_many", "drifting", xs=["red", "blue"] * 200, ys=[0, 1] * 150 + [1, 0] * 50)
    ask("describe", "drifting")


def _misname(ask):
    ask("create", "rows", extractor="record", learner="naive_bayes")
    ask("learn", "rows", x={"known": 1}, y="a")
    ask("predict", "rows", x={"other": 1})
    ask("predict_many", "rows", xs=[{"other": 1}])
    ask("learn", "rows", x={"other": 1}, y="a")
