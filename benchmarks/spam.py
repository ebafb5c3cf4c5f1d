"""`spam` beside Debian's bogofilter on the same mail: through a daemon's socket, with default settings.

    python benchmarks/spam.py DATA_FOLDER [--cache FOLDER] [--picture FILE] [--part NAME]...

Exits with status 1 if a target is missed. bogofilter needs a process for each verdict and each lesson,
which takes about four minutes; with `--cache` that is done once.
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import click
import numpy as np

from onlearn import Client
from onlearn.testing import Daemon

# Run as a script, only this folder is on the path.
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from benchmarks.datasets import Pairs, messages
from benchmarks.spam_filters import HEAD_START, Bogofilter, Judged, Onlearn, Outcome, Row, on_errors, outcome
from benchmarks.spam_site import disguises, many_users, users

SHUFFLED = "spamassassin shuffled"
SETS = {
    SHUFFLED: ("spamassassin", "index-shuffled"),
    "spamassassin in order": ("spamassassin", "index"),
    "enron1": ("enron1", "index"),
    "sms": ("sms", "index"),
}
PARTS = ("all", "mistakes", "sorted", "cpu", "users", "disguises", "memory")
SINGLE_REQUESTS = 1000
Runs = dict[str, list[Judged]]


def show(title: str, beside: str, rows: Iterator[Row]) -> bool:
    """Whether a target was missed."""
    print(f"\n{title:62}{'onlearn':>9}{beside:>12}{'at most':>10}", flush=True)
    missed = False
    for row in rows:
        target = "" if row.at_most is None else f"{row.at_most:10.3f}  {'MISSED' if row.missed else 'met'}"
        print(f"  {row.data:23}{row.what:37}{row.ours:9.3f}{row.theirs:12.3f}{target}", flush=True)
        missed |= row.missed
    return missed


def bogofilter_run(scratch: Path, cache: Path, way: str, name: str, pairs: Pairs) -> list[Judged]:
    file = cache / f"{'-'.join(SETS[name])}-{way}.json"
    if not file.exists():
        peer = Bogofilter(scratch)
        file.write_text(json.dumps(peer.judge_then_learn(pairs) if way == "all" else on_errors(peer, pairs)))
    return [Judged(*judged) for judged in json.loads(file.read_text())]


def every_message(client: Client, sets: dict[str, Pairs], theirs: Runs, ours: Runs) -> Iterator[Row]:
    for name, pairs in sets.items():
        ours[name] = Onlearn(client).judge_then_learn(pairs)
        we, they = outcome(ours[name], pairs), outcome(theirs[name], pairs)
        is_mail = name != "sms"
        yield Row(name, "1 - AUC, %", we.disorder, they.disorder, 0.6 * they.disorder)
        yield Row(name, "spam missed, %", we.missed, they.missed, they.missed / 2 if is_mail else None)
        yield Row(name, "ham lost, %", we.lost, they.lost, they.lost + 0.1 if is_mail else None)
        yield Row(name, "unsure, %", we.unsure, they.unsure)
        start = next(at for at, judged in enumerate(ours[name]) if at and not judged.cautious)
        if start > 100:
            we, they = (outcome(run[name][start:], pairs[start:]) for run in (ours, theirs))
            after = f"after the first {start}, %"
            yield Row(name, f"spam missed {after}", we.missed, they.missed, they.missed / 2)
            yield Row(name, f"ham lost {after}", we.lost, they.lost, they.lost + 0.1)


def only_mistakes(client: Client, sets: dict[str, Pairs], theirs: Runs) -> Iterator[Row]:
    for name, pairs in sets.items():
        we, they = (
            outcome(run, pairs[HEAD_START:]) for run in (on_errors(Onlearn(client), pairs), theirs[name])
        )
        yield Row(name, "spam missed, %", we.missed, they.missed, float(np.nextafter(they.missed, 0)))
        yield Row(name, "ham lost, %", we.lost, they.lost, they.lost + 0.1)


def sorted_lessons(client: Client, pairs: Pairs) -> Iterator[Row]:
    def after(lessons: Pairs) -> Outcome:
        (ours := Onlearn(client)).judge_then_learn(lessons)
        return outcome(ours.judge_all(pairs[1000:2000]), pairs[1000:2000])

    mixed = after(pairs[:1000])
    for first, second in (("spam", "ham"), ("ham", "spam")):
        we = after([pair for label in (first, second) for pair in pairs[:1000] if pair[1] == label])
        yield Row(f"{first} first", "errors, %", we.errors, mixed.errors, mixed.errors + 2)
        yield Row(f"{first} first", "1 - AUC, %", we.disorder, mixed.disorder, 2 * mixed.disorder)


def cpu(daemon: Daemon, client: Client, scratch: Path, sets: dict[str, Pairs]) -> Iterator[Row]:
    def microseconds(work: Callable[[], object], count: int) -> float:
        before = _cpu_seconds(daemon)
        work()
        return (_cpu_seconds(daemon) - before) / count * 1e6

    def compared(name: str, judging: float, learning: float, peer: float, bounded: bool) -> Iterator[Row]:
        yield Row(name, "classify, in batches", judging, peer, 1.5 * peer if bounded else None)
        yield Row(name, "learn, in batches", learning, peer, 4 * peer if bounded else None)

    def one_by_one(request: Callable[[bytes, str], object], pairs: Pairs) -> float:
        return microseconds(lambda: [request(*pair) for pair in pairs], len(pairs))

    totals = np.zeros(3)
    for name in (SHUFFLED, "enron1", "sms"):
        pairs, ours = sets[name], Onlearn(client)
        peer = Bogofilter(scratch).bulk_seconds(pairs) / len(pairs) * 1e6
        learning = microseconds(partial(ours.judge_then_learn, pairs), len(pairs))
        judging = microseconds(partial(ours.judge_all, pairs), len(pairs))
        totals += len(pairs) * np.array([judging, learning, peer])
        yield from compared(name, judging, learning, peer, bounded=name != "sms")
        if name == SHUFFLED:
            (ours := Onlearn(client)).judge_then_learn(pairs[:1000])
            some = pairs[1000 : 1000 + SINGLE_REQUESTS]
            yield Row(name, "classify, a request each", one_by_one(partial(_judge, ours), some), peer)
            yield Row(name, "learn, a request each", one_by_one(ours.learn, some), peer)
    count = sum(len(sets[name]) for name in (SHUFFLED, "enron1", "sms"))
    judging, learning, peer = (totals / count).tolist()
    yield from compared("all three", judging, learning, peer, bounded=True)


def _judge(ours: Onlearn, message: bytes, _: str) -> Judged:
    return ours.judge(message)


def _cpu_seconds(daemon: Daemon) -> float:
    """Of the daemon and of this client together, in user and kernel mode."""
    fields = Path(f"/proc/{daemon.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK") + time.process_time()


def draw(file: Path, sets: dict[str, Pairs], runs: dict[str, Runs]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 3), layout="constrained")
    for axes, (name, pairs) in zip(figure.subplots(1, len(sets), sharey=True), sets.items(), strict=True):
        is_spam = np.array([label == "spam" for _, label in pairs])
        for filter_name, run in runs.items():
            scores = np.array([judged.score for judged in run[name]])
            ham, spam, cuts = np.sort(scores[~is_spam]), np.sort(scores[is_spam]), np.unique(scores)
            lost, missed = 1 - ham.searchsorted(cuts) / len(ham), spam.searchsorted(cuts) / len(spam)
            (curve,) = axes.plot(100 * lost, 100 * (1 - missed), label=filter_name)
            default = outcome(run[name], pairs)
            axes.plot(max(default.lost, 0.01), 100 - default.missed, "o", color=curve.get_color())
        axes.set(title=name, xscale="log", xlim=(0.009, 20), ylim=(40, 100), xlabel="ham lost, %")
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("spam caught, %")
    figure.axes[0].legend(loc="lower right")
    figure.savefig(file, dpi=80)


@click.command(help=__doc__)
@click.argument("data_folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--cache", type=click.Path(file_okay=False, path_type=Path), help="Keeps bogofilter's verdicts."
)
@click.option(
    "--picture", type=click.Path(dir_okay=False, path_type=Path), default="roc.png", show_default=True
)
@click.option("--part", "parts", type=click.Choice(PARTS), multiple=True, help="[default: all]")
def main(data_folder: Path, cache: Path | None, picture: Path, parts: tuple[str, ...]) -> None:
    sets = {name: messages(data_folder, *source) for name, source in SETS.items()}
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        (cache := cache or scratch).mkdir(parents=True, exist_ok=True)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            runs = [
                pool.map(partial(bogofilter_run, scratch, cache, way), sets, sets.values())
                for way in ("all", "errors")
            ]
            theirs, theirs_on_errors = (dict(zip(sets, run, strict=True)) for run in runs)
        ours: Runs = {}
        site = {"spamassassin": sets[SHUFFLED], "enron1": messages(data_folder, "enron1", "index-shuffled")}
        with Daemon(scratch / "data") as daemon, Client(daemon.endpoint) as client:
            sections = (
                (
                    "Each message scored, then learned",
                    "bogofilter",
                    every_message(client, sets, theirs, ours),
                ),
                ("Only mistakes taught", "bogofilter", only_mistakes(client, sets, theirs_on_errors)),
                ("Sorted lessons", "mixed", sorted_lessons(client, sets[SHUFFLED])),
                ("CPU per message, µs", "-b", cpu(daemon, client, scratch, sets)),
                ("Whose lesson counts", "bogofilter", users(client, scratch, site)),
                ("Disguises and foreign fields", "bogofilter", disguises(client, scratch, site)),
                ("5,000 users", "the first", many_users(client, sets["sms"])),
            )
            chosen = (
                section for part, section in zip(PARTS, sections, strict=True) if part in (parts or PARTS)
            )
            missed = [show(*section) for section in chosen]
    if ours:
        draw(picture, sets, {"onlearn": ours, "bogofilter": theirs})
    sys.exit(any(missed))


if __name__ == "__main__":
    main()
