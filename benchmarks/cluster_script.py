"""Notes one program's requests and replies, and finds where a daemon without faults answers otherwise."""

import io
import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from onlearn import Client, errors

Reply = dict[str, Any]

# They depend on the clock, the process or the key, and not on what was taught.
_INCIDENTAL = {"time", "version", "held_version", "serial", "memory", "key"}


class Step(NamedTuple):
    op: str
    fields: dict[str, Any]
    reply: Reply

    @property
    def is_repeat(self) -> bool:
        """Its first reply was lost, and only `once` kept it from being applied twice."""
        return self.reply == {"duplicate": True}


class Script:
    """Its requests go one at a time, to models that nobody else uses, so each has one right reply."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self.steps: list[Step] = []

    def __call__(self, op: str, model: str, **fields: Any) -> Reply:
        fields = {"model": model, **fields}
        self.steps.append(Step(op, fields, reply := _send(self.client, op, fields)))
        return reply

    def hold(self, model: str, id: str, x: Any, **fields: Any) -> None:
        """A crash may lose what a prediction has just held. Once this returns, none may."""
        while True:
            self("predict", model, id=id, x=x, **fields)
            self("snapshot", model)
            if self.client.request("held", model=model, id=id)["samples"]:
                return

    def read_all(self, prefix: str) -> None:
        for entry in self.client.models(prefix=prefix)["models"]:
            self("describe", entry["model"])
            self("held", entry["model"], limit=10_000)
            self("history", entry["model"], limit=1_000_000)

    def departures(self, twin: Client) -> Iterator[str]:
        """One for each reply that is not the twin's."""
        for number, step in enumerate(self.steps):
            try:
                right = _send(twin, step.op, step.fields)
            except errors.OnlearnError as error:
                right = {"error": error.message}
            if "error" in right or not step.is_repeat:
                with suppress(StopIteration):
                    found = next(_differences(step.reply, right, ""))
                    yield f"request {number}, {step.op} to {step.fields['model']}: {found}"


def _send(client: Client, op: str, fields: dict[str, Any]) -> Reply:
    if op != "import":
        return client.request(op, **fields)
    while True:
        # A restart ends a transfer, which then has to begin again.
        with suppress(errors.Conflict):
            client.export_model(fields["source"], file := io.BytesIO())
            break
    while fields["model"] not in (entry["model"] for entry in client.models()["models"]):
        with suppress(errors.Conflict):
            client.import_model(fields["model"], io.BytesIO(file.getvalue()))
    return {}


def _differences(given: Any, right: Any, path: str) -> Iterator[str]:
    if isinstance(given, dict) and isinstance(right, dict):
        for name in sorted((given.keys() | right.keys()) - _INCIDENTAL):
            yield from _differences(given.get(name), right.get(name), f"{path}.{name}")
    elif isinstance(given, list) and isinstance(right, list) and len(given) == len(right):
        for place, (one, other) in enumerate(zip(given, right, strict=True)):
            yield from _differences(one, other, f"{path}[{place}]")
    # A line that is read while it grows may differ in its last digits from one that is read at once.
    elif given != right and not (
        type(given) is type(right) is float and math.isclose(given, right, rel_tol=1e-4, abs_tol=1e-9)
    ):
        yield f"{path} is {given!r:.200}, not {right!r:.200}"
