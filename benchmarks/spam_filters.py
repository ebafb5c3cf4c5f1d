"""The two filters of the spam benchmark behind one interface, and the ways in which they are taught."""

import resource
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from benchmarks.datasets import Pairs
from onlearn import Client

BATCH = 100
# Lessons that are all taught before only mistakes are.
HEAD_START = 1000


class Judged(NamedTuple):
    score: float
    verdict: str
    # It had not learned enough to call anything spam.
    cautious: bool = False


class Row(NamedTuple):
    data: str
    what: str
    ours: float
    theirs: float
    at_most: float | None = None

    @property
    def missed(self) -> bool:
        return self.at_most is not None and self.ours > self.at_most


class Filter(Protocol):
    def judge(self, message: bytes) -> Judged: ...

    def learn(self, message: bytes, label: str) -> None: ...

    def judge_then_learn(self, pairs: Pairs) -> list[Judged]: ...


class Bogofilter:
    """Debian's program with its built-in defaults, on a word list of its own."""

    def __init__(self, scratch: Path) -> None:
        self._folder = Path(tempfile.mkdtemp(dir=scratch))
        self._command = ["bogofilter", "-C", "-d", str(self._folder)]
        # It cannot score without a word list.
        subprocess.run(["bogoutil", "-C", "-l", self._folder / "wordlist.db"], input=b"", check=True)

    def judge(self, message: bytes) -> Judged:
        done = subprocess.run([*self._command, "-TT"], input=message, stdout=subprocess.PIPE)
        return Judged(float(done.stdout), ("spam", "ham", "unsure")[done.returncode])

    def learn(self, message: bytes, label: str) -> None:
        subprocess.run([*self._command, "-s" if label == "spam" else "-n"], input=message, check=True)

    def judge_then_learn(self, pairs: Pairs) -> list[Judged]:
        judged = []
        for message, label in pairs:
            judged.append(self.judge(message))
            self.learn(message, label)
        return judged

    def copy(self) -> "Bogofilter":
        twin = Bogofilter(self._folder.parent)
        shutil.copy(self._folder / "wordlist.db", twin._folder)
        return twin

    def learn_all(self, pairs: Pairs) -> None:
        for flag, label in (("-s", "spam"), ("-n", "ham")):
            if own := [pair for pair in pairs if pair[1] == label]:
                subprocess.run([*self._command, "-b", flag], input=self._files(own), text=True, check=True)

    def judge_all(self, pairs: Pairs) -> list[Judged]:
        command = [*self._command, "-b", "-T"]
        done = subprocess.run(command, input=self._files(pairs), text=True, stdout=subprocess.PIPE)
        if len(lines := done.stdout.splitlines()) != len(pairs):
            raise RuntimeError("bogofilter -b did not score every message")
        verdicts = {"S": "spam", "H": "ham", "U": "unsure"}
        return [Judged(float(score), verdicts[letter]) for *_, letter, score in map(str.split, lines)]

    def _files(self, pairs: Pairs) -> str:
        paths = [self._folder / f"{number}.eml" for number in range(len(pairs))]
        for path, (message, _) in zip(paths, pairs, strict=True):
            path.write_bytes(message)
        return "".join(f"{path}\n" for path in paths)

    def bulk_seconds(self, pairs: Pairs) -> float:
        """The CPU time of one `bogofilter -b` that scores all these messages, once it has learned them."""
        self.learn_all(pairs)
        return self.judging_seconds(pairs)

    def judging_seconds(self, pairs: Pairs) -> float:
        before = _children_seconds()
        self.judge_all(pairs)
        return _children_seconds() - before


class Onlearn:
    """A new `mail` model with default settings, reached through the daemon's socket."""

    def __init__(
        self,
        client: Client,
        learner: str | dict[str, Any] | None = None,
        extractor: str | dict[str, Any] = "mail",
    ) -> None:
        self.client, self.model = client, "mail"
        if client.models()["models"]:
            client.drop(self.model)
        client.create(self.model, extractor, learner)

    def judge(self, message: bytes) -> Judged:
        reply = self.client.predict(self.model, message)
        return Judged(reply["score"], reply["verdict"])

    def learn(self, message: bytes, label: str) -> None:
        self.client.learn(self.model, message, label)

    def judge_all(self, pairs: Pairs, user: str | None = None) -> list[Judged]:
        replies = (self.client.predict_many(self.model, xs, user=user) for xs, _ in _batches(pairs))
        return _judged(replies)

    def judge_then_learn(self, pairs: Pairs) -> list[Judged]:
        """Within a batch too, each message is scored just before it is learned."""
        return _judged(self.client.learn_many(self.model, *batch) for batch in _batches(pairs))


def on_errors(filter: Filter, pairs: Pairs) -> list[Judged]:
    """The verdicts after the head start, when it is taught only what it got wrong or was unsure of."""
    filter.judge_then_learn(pairs[:HEAD_START])
    judged = []
    for message, label in pairs[HEAD_START:]:
        judged.append(filter.judge(message))
        if judged[-1].verdict != label:
            filter.learn(message, label)
    return judged


class Outcome(NamedTuple):
    """In percent. Spam that is not called spam is missed, and ham that is called spam is lost."""

    # 1 - AUC: the pairs of a spam and a ham whose scores are in the wrong order.
    disorder: float
    lost: float
    missed: float
    errors: float
    unsure: float


def outcome(judged: list[Judged], pairs: Pairs) -> Outcome:
    scores, verdicts = np.array([one[0] for one in judged]), np.array([one[1] for one in judged])
    is_spam, called = np.array([label == "spam" for _, label in pairs]), verdicts == "spam"
    ham = np.sort(scores[~is_spam])
    # A tie counts as half a pair in the wrong order.
    beaten = (ham.searchsorted(scores[is_spam], "left") + ham.searchsorted(scores[is_spam], "right")) / 2
    shares = (
        1 - beaten / len(ham),
        called[~is_spam],
        ~called[is_spam],
        called != is_spam,
        verdicts == "unsure",
    )
    return Outcome(*(100 * float(share.mean()) for share in shares))


def _batches(pairs: Pairs) -> Iterable[tuple[list[bytes], list[str]]]:
    for start in range(0, len(pairs), BATCH):
        batch = pairs[start : start + BATCH]
        yield [message for message, _ in batch], [label for _, label in batch]


def _judged(replies: Iterable[dict[str, Any]]) -> list[Judged]:
    judged = []
    for reply in replies:
        remarks = reply["remarks"]
        cautions = remarks.get("caution", [None] * len(reply["labels"]))
        for score, verdict, caution in zip(remarks["score"], remarks["verdict"], cautions, strict=True):
            # The first message meets a model without labels, which answers nothing.
            judged.append(Judged(score or 0.0, verdict or "unsure", bool(caution)))
    return judged


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
