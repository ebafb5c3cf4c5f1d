"""Seeded malformed requests over all operations and plugins: wrong values at every depth, and damaged bytes.

python -m benchmarks.fuzzing.malformed [--requests N] [--seed N]
"""

import argparse
import copy
import io
import random
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import msgpack
import msgspec
import zmq

from benchmarks.measuring import Figure, cap_memory, memory, new_socket, report
from onlearn import Client
from onlearn.protocol.operations import REQUESTS
from onlearn.sdk.registry import Registry
from onlearn.testing import Daemon

BUGS = ("internal", "plugin_failed")
_PACKED = {"dtype": "float32", "shape": [2, 2], "data": bytes(16)}
_ODD: list[Any] = [
    *(None, True, False, 0, 1, -1, 2, 3, 1000, 2**31, 2**63 - 1, 2**64 - 1, -(2**63)),
    *(0.5, -0.0, 1e-320, 1e20, 1e308, -1e308, float("nan"), float("inf")),
    *("", " ", "a", "\0", "../x", "{0}%s", "é" * 300, "\u202e", b"", b"\xff\xfe", b"\x89PNG\r\n\x1a\n"),
    *([], {}, [[]], [[[]]], [None], [1, "a"], [[1], [1, 2]], [0] * 100, {"": None}, {"name": 1}, {1: 2}),
    *(
        _PACKED,
        {**_PACKED, "shape": [4]},
        {**_PACKED, "shape": [0, 2], "data": b""},
        {**_PACKED, "shape": [1, 2, 2]},
    ),
    *({**_PACKED, "dtype": "uint8", "shape": [2, 2, 2, 2]}, {**_PACKED, "data": b"\xff" * 16}),
    msgpack.ExtType(1, b"x"),
]
_REQUESTS_PER_MODEL = 60


class Requests:
    """Good requests on a model that is made anew, of other plugins, every so often."""

    def __init__(self, seed: int, learners: list[str] | None) -> None:
        self.random = random.Random(seed)
        registry = Registry()
        self._extractors = {
            name: each for name, each in sorted(registry.extractors.items()) if not each.downloads
        }
        self._learners = {name: registry.learners[name] for name in learners or sorted(registry.learners)}
        self.file = b""

    def new_model(self) -> list[dict[str, Any]]:
        extractor = self._extractors[self.random.choice(list(self._extractors))]
        learner = self._learners[self.random.choice(list(self._learners))]
        self._xs = list(extractor.examples)
        regress = "regress" in learner.abilities and self.random.random() < 0.3
        self._ys: list[Any] = (
            [1.0, 2.5] if regress else self.random.choice([["spam", "ham"], [0, 1], [True, False]])
        )
        self._create: dict[str, Any] = {
            "extractor": {"name": extractor.name, **msgspec.to_builtins(extractor.Settings())},
            "learner": {"name": learner.name, **msgspec.to_builtins(learner.Settings())},
            "task": "regress" if regress else "classify",
        }
        if "classify" in self._create.values() and self.random.random() < 0.2:
            self._create |= {"learner": None, "task": self.random.choice(["anomaly", "cluster"])}
        create = self.good("create")
        # Odd settings that are accepted must work too.
        attempts = [self.spoiled(create) for _ in range(3) if self.random.random() < 0.5]
        drops = [{"op": "drop", "model": name} for name in ("target", "other")]
        return [*drops, *attempts, create, self.good("learn_many")]

    def good(self, op: str) -> dict[str, Any]:
        choice, kind = self.random.choice, REQUESTS[op]
        ids = [choice("abcdefgh") for _ in range(4)]
        values = {
            **self._create,
            **{
                "model": "target",
                "to": 1 if op == "rollback" else "other",
                "ref": 1,
                "seed": 1,
                "user": "ann",
            },
            **{"x": choice(self._xs), "y": choice(self._ys), "id": ids[0], "weight": 2.0, "at": 0},
            **{"xs": [choice(self._xs) for _ in ids], "ys": [choice(self._ys) for _ in ids], "ids": ids},
            **{"weights": [1, 2, 0.5, 1], "top": 2, "among": self._ys, "losses": [["act", self._ys[0], 1.0]]},
            **{
                "history": {"samples": 9, "days": 1},
                "hold": {"bytes": 9999},
                "paused": False,
                "watch": "corrections",
            },
            **{
                "explain": True,
                "follow": True,
                "swap": True,
                "dry_run": False,
                "rebuild": True,
                "overtake": True,
                "last": True,
                "limit": 3,
                "offset": 0,
            },
            **{
                "label": self._ys[0],
                "key": "k",
                "after": "a" if op == "models" else 1,
                "until": 5,
                "prefix": "t",
            },
            **{"since": 1.0, "before": 4e9, "transfer": "t", "data": self.file, "columns": list("abc")},
            **{"cluster": 0, "members": 3, "relabel": True},
            "once": ["fuzz", self.random.randrange(1, 1 << 40)] if self.random.random() < 0.1 else None,
        }
        needed = {field.name for field in msgspec.structs.fields(kind) if field.required}
        needed |= {"learner", "task"} if op == "create" else {"last"}
        chosen = (name for name in kind.__struct_fields__ if name in needed or self.random.random() < 0.25)
        # A field that would make most models refuse the request, such as a guard, is nil until it is spoiled.
        request = {name: values.get(name) for name in chosen if name != "op"}
        return {**request, "op": op, **({"model": "other"} if op == "import" else {})}

    def spoiled(self, request: dict[str, Any]) -> dict[str, Any]:
        request = copy.deepcopy(msgpack.unpackb(msgpack.packb(request)))
        for _ in range(self.random.choice([1, 1, 1, 2, 3])):
            holder: Any = request
            key: Any = self.random.choice([name for name in request if name not in ("op", "model")] or ["op"])
            while (
                isinstance(holder.get(key) if isinstance(holder, dict) else holder[key], list | dict)
                and holder[key]
                and self.random.random() < 0.75
            ):
                holder = holder[key]
                key = self.random.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
            old = holder.get(key) if isinstance(holder, dict) else holder[key]
            if self.random.random() < 0.1 and old is not None:
                del holder[key]
            elif isinstance(old, bytes) and old and self.random.random() < 0.8:
                holder[key] = self.damaged(old)
            else:
                holder[key] = copy.deepcopy(self.random.choice(_ODD))
        return request

    def damaged(self, data: bytes) -> bytes:
        at, length = self.random.randrange(len(data)), self.random.choice([1, 1, 2, 8, len(data)])
        return data[:at] + self.random.randbytes(self.random.choice([0, 1, 1, 4])) + data[at + length :]

    def malformed(self) -> bytes:
        # Those that replace the model are rare, so that most requests meet one that has learned.
        ops = [*REQUESTS, *("learn", "learn_many", "predict", "predict_many", "append", "feedback") * 4]
        request = self.good(self.random.choice(ops))
        if self.random.random() < 0.15:
            return self.damaged(msgpack.packb(request))
        return bytes(msgpack.packb(self.spoiled(request)))


def bombard(
    endpoint: str, count: int, seed: int, learners: list[str] | None = None
) -> tuple[Counter[str], list[tuple[str, Any]], float]:
    """The count of each outcome, what went wrong, and the longest time that a `too_large` took."""
    requests, outcomes, problems, slowest = Requests(seed, learners), Counter[str](), [], 0.0
    with Client(endpoint) as client, new_socket(zmq.REQ) as socket:
        socket.linger, socket.rcvtimeo = 0, 600_000
        socket.connect(endpoint)
        client.create("bystander", "text", "naive_bayes")
        client.learn_many("bystander", ["one two", "two three"], ["a", "b"], ids=["a", "b"])
        client.export_model("bystander", file := io.BytesIO())
        requests.file = file.getvalue()

        def bystander() -> list[Any]:
            return [
                client.history("bystander"),
                client.predict("bystander", "two one"),
                client.held("bystander"),
            ]

        before, recent = bystander(), list[bytes]()
        for number in range(count):
            frames = [requests.malformed()] if number % _REQUESTS_PER_MODEL else []
            if not frames:
                recent, frames = [], [*map(msgpack.packb, requests.new_model()), requests.malformed()]
            for frame in frames:
                recent.append(frame)
                started = time.perf_counter()
                socket.send(frame)
                error = msgpack.unpackb(socket.recv(), strict_map_key=False).get("error", {"code": "ok"})
                if error["code"] == "too_large":
                    slowest = max(slowest, time.perf_counter() - started)
                if error["code"] in (*BUGS, "unavailable"):
                    problems.append((error["message"], list(recent)))
            outcomes[error["code"]] += 1
        if bystander() != before:
            problems.append(("another model has changed", []))
    return outcomes, problems, slowest


def main(count: int, seed: int) -> None:
    with tempfile.TemporaryDirectory() as folder, Daemon(Path(folder) / "data") as daemon:
        cap_memory(daemon)
        outcomes, problems, slowest = bombard(daemon.endpoint, count, seed)
        print(dict(outcomes))
        for message, frames in dict(problems).items():
            print(message, *(f"  {frame[:300]!r}" for frame in frames[-1:]), sep="\n")
        failures = [entry for entry in daemon.logs() if "exception" in entry]
        for traceback in {entry["exception"][-900:] for entry in failures}:
            print(traceback)
        report(
            [
                Figure("requests", sum(outcomes.values())),
                Figure("that met a bug, or changed another model", len(problems), 0),
                Figure("tracebacks in the log", len(failures), 0),
                Figure("slowest too_large, s", slowest, 1),
                Figure("peak memory, MiB", memory(daemon, "VmHWM"), 2048),
            ]
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    main(arguments.requests, arguments.seed)
