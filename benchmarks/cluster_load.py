"""Clients that teach numbered samples without pause, and others that use every task across each fault."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count

from benchmarks.cluster_courses import COURSES, Course, DefaultLabels
from benchmarks.cluster_nodes import until
from benchmarks.cluster_script import Script
from benchmarks.measuring import Figure
from onlearn import Client
from onlearn.client.cluster.shard_map import shard_of

_WRITERS_PER_SHARD = 2
_DEFAULTS = "default labels"


def model_on(shard: int, shards: int, stem: str = "customer") -> str:
    return next(name for n in count() if shard_of(name := f"{stem}-{n}", shards) == shard)


def _run(course: Iterator[None], rounds: int) -> None:
    for _ in range(rounds):
        next(course)


class Courses:
    """They are all on the first shard, which every fault hits."""

    def __init__(self, client: Client, shards: int) -> None:
        self._tag, self._defaults = "{" + model_on(0, shards) + "}", DefaultLabels()
        courses: dict[str, tuple[Course, int]] = {**COURSES, _DEFAULTS: (self._defaults, 10)}
        elsewhere = model_on(shards - 1, shards, "moved")
        self._scripts = {name: Script(client) for name in courses}
        self._running = [
            (course(self._scripts[name], self._tag + name, elsewhere), rounds)
            for name, (course, rounds) in courses.items()
        ]

    def across(self, fault: Callable[[], object]) -> None:
        """Each begins some rounds just before the fault, and ends them after it."""
        threads = ThreadPoolExecutor(len(self._running))
        running = [threads.submit(_run, course, rounds) for course, rounds in self._running]
        fault()
        for each in running:
            each.result()
        threads.shutdown()

    def audit(self, twin: Client) -> Iterator[Figure]:
        """`twin` is for a new daemon, which meets no fault."""
        for name in COURSES:
            (script := self._scripts[name]).read_all(self._tag + name)
            for departure in (departures := list(script.departures(twin)))[:3]:
                print(departure, file=sys.stderr)
            yield Figure(f"{name}: wrong replies", len(departures), 0)
        faults = self._defaults.faults(self._scripts[_DEFAULTS], self._tag + _DEFAULTS)
        yield Figure(f"{_DEFAULTS} lost or taught twice", faults, 0)
        steps = [step for script in self._scripts.values() for step in script.steps]
        yield Figure("requests compared", len(steps))
        yield Figure("of those, known as repeats", sum(step.is_repeat for step in steps))


class Load:
    """The samples have no ids, since a daemon would know a repeat by its id even without `once`."""

    def __init__(self, client: Client, shards: int, pause: float) -> None:
        self._client, self._pause = client, pause
        self._models = [model_on(shard, shards) for shard in range(shards)]
        self._numbers = count()
        self._stop = threading.Event()
        # For each shard: a sample's number, when it was first sent, and when it was acknowledged.
        self._acknowledged: list[list[tuple[int, float, float]]] = [[] for _ in range(shards)]
        # Those whose first reply was lost, and which only `once` kept from being applied twice.
        self.repeats: list[int] = []
        for model in self._models:
            client.create(model, "vector", "perceptron")
        self.courses = Courses(client, shards)
        # So that no fault is timed while kernels are compiled.
        self.courses.across(lambda: None)
        self._threads = ThreadPoolExecutor(shards * _WRITERS_PER_SHARD)
        self._writers = [
            self._threads.submit(self._write, shard) for shard in list(range(shards)) * _WRITERS_PER_SHARD
        ]

    def recovery(self, fault: Callable[[], object]) -> float:
        """The longest that a lesson waited, from the fault until every shard has taken new ones."""
        began = time.monotonic()
        self.courses.across(fault)
        self.flows()
        return max(
            done - max(sent, began) for shard in self._acknowledged for _, sent, done in shard if done > began
        )

    def flows(self, lessons: int = 20) -> None:
        since = time.monotonic()

        def all_have_learned() -> bool:
            for writer in self._writers:
                if writer.done():
                    writer.result()
            return all(len(shard) >= lessons and shard[-lessons][1] > since for shard in self._acknowledged)

        until(all_have_learned, "lessons on every shard")

    def stop(self) -> None:
        self._stop.set()
        for writer in self._writers:
            writer.result()
        self._threads.shutdown()

    def audit(self) -> tuple[int, int, int]:
        """How many samples were acknowledged, how many of them are lost, and how many applied twice."""
        stored: set[int] = set()
        learned = 0
        for model in self._models:
            learned += self._client.describe(model)["learned"]
            after, more = 0, True
            while more:
                page = self._client.history(model, after=after, limit=10_000)
                stored.update(int(sample["x"][0]) for sample in page["samples"])
                after, more = page["samples"][-1]["seq"], page["more"]
        acknowledged = {number for shard in self._acknowledged for number, _, _ in shard}
        return len(acknowledged), len(acknowledged - stored), learned - len(stored)

    def _write(self, shard: int) -> None:
        while not self._stop.wait(self._pause):
            number, sent = next(self._numbers), time.monotonic()
            if self._client.learn(self._models[shard], [number, number % 7], number % 2).get("duplicate"):
                self.repeats.append(number)
            self._acknowledged[shard].append((number, sent, time.monotonic()))
