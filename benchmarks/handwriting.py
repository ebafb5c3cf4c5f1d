"""Handwriting, with default settings and through the socket: against zinnia, distorted, personal, and timed.

    python benchmarks/handwriting.py DATA_FOLDER

Exits with status 1 if a target is missed.
"""

import gzip
import json
import statistics
import string
import subprocess
import sys
import tempfile
import time
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import chain
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import click

from onlearn import Client
from onlearn.testing import Daemon

# Run as a script, only this folder is on the path.
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from benchmarks import datasets
from benchmarks.datasets import Pairs
from benchmarks.handwriting_accents import guide_box, with_accent
from benchmarks.handwriting_distortions import DISTORTIONS, SCRIBBLES, Drawing
from benchmarks.handwriting_zinnia import Outcome, run_zinnia

# What the same method gives when it measures every example exactly, in percent.
EXHAUSTIVE = {"pendigits": 99.5, "chars74k": 83.2, "dollar1": 98.9, "omniglot": 92.3, "kanji": 97.1}
# An area that holds every drawing.
CHARS74K_CANVAS = [800, 600]
# The plain one has only digits and letters, and features that know nothing of accents.
ALPHABETS: dict[str, tuple[Any, list[str]]] = {
    "alphabet": ("ink", []),
    "plain alphabet": ({"name": "ink", "reading": 1}, []),
    "digits alphabet": ("ink", ["--only", "digits"]),
}
DIGITS, LETTERS = list(string.digits), list(string.ascii_letters)
# Some hand writes a digit so. The other letters are clearly foreign to a field for digits.
LIKE_DIGITS = "BDGIJOQSTZbgijloqsz"
ACCENTED = "àâäãåçèéêëñöüÀÄÅÇÉÑÖÜ"
TIMED, RUN = 2000, 200
STAGE, STAGES = 40, 4

drawings = cache(datasets.drawings)


class Figure(NamedTuple):
    what: str
    value: float
    target: str = ""
    met: bool = True


def at_least(what: str, value: float, bound: float) -> Figure:
    return Figure(what, value, f"≥ {bound:.4g}", value >= bound)


def at_most(what: str, value: float, bound: float) -> Figure:
    return Figure(what, value, f"≤ {bound:.4g}", value <= bound)


def below(what: str, value: float, bound: float) -> Figure:
    return Figure(what, value, f"< {bound:.4g}", value < bound)


def percent(truths: Iterable[bool]) -> float:
    return 100 * statistics.fmean(truths)


class Bench:
    def __init__(self, client: Client, daemon_pid: int, folder: Path, zinnia_folder: Path | None) -> None:
        self._daemon_pid = daemon_pid
        self.client, self._folder, self._zinnia_folder = client, folder, zinnia_folder
        self._zinnia: dict[str, Outcome] = {}

    def train(self, name: str) -> Pairs:
        return drawings(self._folder, name, "train")

    def test(self, name: str) -> Pairs:
        return drawings(self._folder, name, "test")

    def by_writer(self, name: str) -> dict[str, Pairs]:
        writers: dict[str, Pairs] = {}
        with gzip.open(self._folder / "ink" / f"{name}.test.jsonl.gz") as lines:
            for row in map(json.loads, lines):
                writers.setdefault(row["writer"], []).append((row["strokes"], row["label"]))
        return writers

    def model(self, name: str) -> str:
        """A model that has learned this set's training part, or a starter alphabet."""
        if name in ALPHABETS:
            extractor, options = ALPHABETS[name]
            command = [sys.executable, "-m", "onlearn", "alphabet", name, "--connect", self.client.endpoint]
            if self.client.create(name, extractor)["created"]:
                subprocess.run([*command, *options], check=True, capture_output=True)
        elif self.client.create(name, "ink")["created"]:
            self.client.learn_stream(name, self.train(name))
        return name

    def zinnia(self, name: str) -> Outcome | None:
        if self._zinnia_folder and name not in self._zinnia:
            self._zinnia[name] = run_zinnia(self._zinnia_folder, name, self.train(name), self.test(name))
        return self._zinnia.get(name)

    def accuracy(self, model: str, pairs: Pairs, **asking: Any) -> float:
        answers = self.client.predict_stream(model, (x for x, _ in pairs), **asking)
        return percent(answer["label"] == y for answer, (_, y) in zip(answers, pairs, strict=True))

    def accuracy_case_aside(self, model: str, pairs: Pairs) -> float:
        answers = self.client.predict_stream(model, (x for x, _ in pairs))
        return percent(
            each["label"].lower() == y.lower() for each, (_, y) in zip(answers, pairs, strict=True)
        )

    def unfamiliar(self, model: str, xs: Iterable[Drawing], **asking: Any) -> float:
        return percent(answer["unfamiliar"] for answer in self.client.predict_stream(model, xs, **asking))

    def microseconds(self, pairs: Pairs, *models: str) -> dict[str, list[float]]:
        """By each clock, the median cost of a ping and of each model's prediction, which take turns."""
        xs = [x for x, _ in Random(0).sample(pairs, TIMED)]
        calls: list[Callable[[Drawing], object]] = [lambda _: self.client.ping()]
        calls += [partial(self.client.predict, model) for model in models]
        costs: dict[str, list[list[float]]] = {clock: [[] for _ in calls] for clock in ("elapsed", "CPU")}
        for start in range(0, TIMED, RUN):
            for call, elapsed, cpu in zip(calls, *costs.values(), strict=True):
                used = self._cpu_seconds()
                for x in xs[start : start + RUN]:
                    before = time.perf_counter()
                    call(x)
                    elapsed.append(time.perf_counter() - before)
                cpu.append((self._cpu_seconds() - used) / RUN)
        return {clock: [1e6 * statistics.median(each) for each in taken] for clock, taken in costs.items()}

    def _cpu_seconds(self) -> float:
        """Of the daemon and this client together."""
        threads = Path(f"/proc/{self._daemon_pid}/task").glob("*/schedstat")
        return sum(int(path.read_text().split()[0]) for path in threads) / 1e9 + time.process_time()


def accuracy(bench: Bench) -> Iterator[Figure]:
    for name, exhaustive in EXHAUSTIVE.items():
        ours = bench.accuracy(bench.model(name), bench.test(name))
        yield at_least(f"{name}, % right", ours, exhaustive - 0.5)
        if peer := bench.zinnia(name):
            yield below(f"{name}, % right for zinnia", peer.accuracy, ours)
    bench.client.create("boxed", {"name": "ink", "box": CHARS74K_CANVAS})
    bench.client.learn_stream("boxed", bench.train("chars74k"))
    yield Figure("chars74k with box, % right", bench.accuracy("boxed", bench.test("chars74k")))


def robustness(bench: Bench) -> Iterator[Figure]:
    model, test = bench.model("pendigits"), bench.test("pendigits")
    plain = bench.accuracy(model, test)
    for name, (distort, allowed) in DISTORTIONS.items():
        lost = plain - bench.accuracy(model, [(distort(x), y) for x, y in test])
        yield at_most(f"pendigits, {name}: points lost", lost, allowed)
    yield at_most("pendigits, real digits: % unfamiliar", bench.unfamiliar(model, (x for x, _ in test)), 5)
    random = Random(0)
    for name, scribble in SCRIBBLES.items():
        strange = bench.unfamiliar(model, (scribble(random) for _ in range(500)))
        yield at_least(f"pendigits, {name}: % unfamiliar", strange, 90)


def alphabet(bench: Bench) -> Iterator[Figure]:
    model, plain = bench.model("alphabet"), bench.model("plain alphabet")
    digits, characters = bench.test("pendigits"), bench.test("chars74k")
    letters = [(x, y) for x, y in characters if y.isalpha()]
    for name, pairs, labels in (("digits", digits, DIGITS), ("letters", letters, LETTERS)):
        for how, among, allowed in (("", None, 3), (f", among {name}", labels, 1)):
            before = bench.accuracy(plain, pairs, among=among)
            yield Figure(f"plain alphabet on {name}{how}, % right", before)
            ours = bench.accuracy(model, pairs, among=among)
            yield at_least(f"alphabet on {name}{how}, % right", ours, before - allowed)
    yield at_least("alphabet on pendigits, % right", bench.accuracy(model, digits), 90)
    yield Figure("alphabet on chars74k, % right", bench.accuracy(model, characters))
    yield Figure("alphabet on chars74k, case aside", bench.accuracy_case_aside(model, characters))
    box = guide_box(characters)
    yield Figure("alphabet on chars74k in a box, % right", bench.accuracy(model, characters, box=box))
    yield Figure("alphabet on digits, % unfamiliar", bench.unfamiliar(model, (x for x, _ in digits)))
    random = Random(0)
    scribbles = (scribble(random) for scribble in SCRIBBLES.values() for _ in range(250))
    yield Figure("alphabet on scribbles, % unfamiliar", bench.unfamiliar(model, scribbles))
    for name in ("alphabet", "digits alphabet"):
        strange = partial(bench.unfamiliar, bench.model(name), among=DIGITS)
        yield at_most(f"{name}, among digits: % of digits unfamiliar", strange(x for x, _ in digits), 8)
        foreign = strange(x for x, y in letters if y not in LIKE_DIGITS)
        yield at_least(f"{name}, among digits: % of foreign letters unfamiliar", foreign, 80)
        yield Figure(f"{name}, among digits: % of all letters unfamiliar", strange(x for x, _ in letters))


def accents(bench: Bench) -> Iterator[Figure]:
    """Real letters with accents added by program. A user teaches one, and then writes the bare letter."""
    model, random, client = bench.model("alphabet"), Random(0), bench.client
    cases = [
        (with_accent(x, letter, random), letter, x)
        for letter in ACCENTED
        for x, y in bench.test("chars74k")
        if y == unicodedata.normalize("NFD", letter)[0]
    ]
    right = bench.accuracy_case_aside(model, [(x, letter) for x, letter, _ in cases])
    yield Figure("accented letters, % right with case aside", right)
    turned: dict[str, list[bool]] = {letter: [] for letter in ACCENTED}
    for number, (x, letter, bare) in enumerate(cases):
        if client.predict(model, bare)["label"] == unicodedata.normalize("NFD", letter)[0]:
            client.learn(model, x, letter, user=f"accents {number}")
            turned[letter].append(client.predict(model, bare, user=f"accents {number}")["label"] == letter)
    yield at_most("after one é, % of the e that were right and are now é", percent(turned["é"]), 10)
    yield at_most("the same for all these letters", percent(chain.from_iterable(turned.values())), 10)


def writers(bench: Bench) -> Iterator[Figure]:
    own, shared = _errors_by_stage(bench, "alphabet", "pendigits")
    for number in range(STAGES):
        what = (
            f"alphabet, pendigits writers' drawings {number * STAGE + 1} to {(number + 1) * STAGE}: % wrong"
        )
        yield Figure(f"{what} uncorrected", shared[number])
        yield Figure(f"{what} corrected", own[number])
    yield below("alphabet, last stage's errors as a share of the first's", own[-1] / own[0], 1)
    # Here the errors are too few to show a trend.
    own, shared = _errors_by_stage(bench, "dollar1", "dollar1")
    yield Figure("dollar1, all stages: % wrong uncorrected", statistics.fmean(shared))
    yield Figure("dollar1, all stages: % wrong corrected", statistics.fmean(own))


def _errors_by_stage(bench: Bench, start: str, name: str) -> tuple[list[float], list[float]]:
    """With and without corrections. Each writer draws in a random order, and corrects only wrong answers."""
    model, random = bench.model(start), Random(0)
    own: list[list[bool]] = [[] for _ in range(STAGES)]
    shared: list[list[bool]] = [[] for _ in range(STAGES)]
    for writer, pairs in bench.by_writer(name).items():
        for index, (x, y) in enumerate(random.sample(pairs, STAGE * STAGES)):
            shared[index // STAGE].append(bench.client.predict(model, x)["label"] != y)
            own[index // STAGE].append(wrong := bench.client.predict(model, x, user=writer)["label"] != y)
            if wrong:
                bench.client.learn(model, x, y, user=writer)
    return list(map(percent, own)), list(map(percent, shared))


def speed(bench: Bench) -> Iterator[Figure]:
    if peer := bench.zinnia("kanji"):
        yield Figure("kanji, µs for zinnia (CPU)", 1e6 * peer.seconds_each)
    for clock, (_, kanji) in bench.microseconds(bench.test("kanji"), bench.model("kanji")).items():
        yield Figure(f"kanji, µs a prediction ({clock})", kanji)
        if peer:
            yield below(f"kanji, as a share of zinnia's time ({clock})", kanji / 1e6 / peer.seconds_each, 1)
    train = bench.train("pendigits")
    bench.client.create("tenth", "ink")
    bench.client.learn_stream("tenth", train[: len(train) // 10])
    costs = bench.microseconds(bench.test("pendigits"), "tenth", bench.model("pendigits"))
    for clock, (ping, tenth, whole) in costs.items():
        yield Figure(f"ping, µs ({clock})", ping)
        yield Figure(f"pendigits, µs a prediction ({clock})", whole)
        yield at_most(f"pendigits, in pings ({clock})", whole / ping, 10)
        yield at_most(f"{len(train):,} examples, times the cost of a tenth ({clock})", whole / tenth, 4)


def growth(bench: Bench) -> Iterator[Figure]:
    train, random = bench.train("pendigits"), Random(0)

    def slanted(x: Drawing) -> Drawing:
        slant, rise = random.gauss(0, 0.1), random.gauss(0, 0.1)
        return [[[across + slant * down, down + rise * across] for across, down in stroke] for stroke in x]

    bench.client.create("tenfold", "ink")
    bench.client.learn_stream("tenfold", ((slanted(x), y) for x, y in train * 10))
    bench.client.snapshot("tenfold")
    costs = bench.microseconds(bench.test("pendigits"), bench.model("pendigits"), "tenfold")
    for clock, (_, whole, tenfold) in costs.items():
        yield at_most(
            f"{10 * len(train):,} examples, times the cost of a tenth ({clock})", tenfold / whole, 4
        )


PARTS = {part.__name__: part for part in (accuracy, robustness, alphabet, accents, writers, speed, growth)}


@click.command(help=__doc__)
@click.argument("data_folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", type=click.Choice(list(PARTS)), multiple=True, help="Run just this part.")
@click.option("--zinnia/--no-zinnia", default=True, help="Whether to run zinnia too.")
@click.option(
    "--zinnia-models",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder that keeps zinnia's models from run to run.",
)
def main(data_folder: Path, only: Sequence[str], zinnia: bool, zinnia_models: Path | None) -> None:
    missed = False
    with (
        tempfile.TemporaryDirectory() as scratch,
        Daemon(Path(scratch) / "data") as daemon,
        Client(daemon.endpoint, timeout=600) as client,
    ):
        bench = Bench(
            client, daemon.process.pid, data_folder, (zinnia_models or Path(scratch)) if zinnia else None
        )
        for name in only or PARTS:
            for what, value, target, met in PARTS[name](bench):
                verdict = f"  {target:8} {'met' if met else 'MISSED'}" if target else ""
                click.echo(f"{what:72} {value:9.2f}{verdict}")
                missed |= not met
    sys.exit(missed)


if __name__ == "__main__":
    main()
