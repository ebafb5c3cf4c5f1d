"""Programs that between them use every task, and every operation that changes a model.

A course yields after each round. All its models' names begin with `model`, but for `elsewhere`.
"""

from collections.abc import Callable, Iterator
from itertools import count
from random import Random

from benchmarks.cluster_script import Script
from onlearn.datasets.alphabet import starter
from onlearn.datasets.hands import Hand

Course = Callable[[Script, str, str], Iterator[None]]

_TOPICS = {
    "parcel": "parcel late courier address door tracking",
    "bill": "invoice refund card charged twice price",
    "login": "password locked account code email reset",
}


def symbols(ask: Script, model: str, elsewhere: str) -> Iterator[None]:
    random = Random(0)

    def stroke() -> list[list[int]]:
        return [[random.randrange(100), random.randrange(100)] for _ in range(4)]

    ask("create", model, extractor="ink")
    for n in count():
        user, probe = f"user-{n % 3}", [stroke()]
        ask("learn", model, x=[stroke()], y=f"shared-{n % 4}")
        ask("learn", model, x=probe, y=f"own-{n % 5}", user=user, id=f"taught-{n}")
        # Without `at`, a piece that is added twice shows.
        for id in (f"drawn-{n}", f"drawn-{n}", f"left-{n}", f"cleared-{n}"):
            ask("append", model, id=id, x=[stroke()], user=user)
        ask("feedback", model, id=f"drawn-{n}", y="drawn", user=user)
        ask("discard", model, id=f"cleared-{n}", user=user)
        ask("feedback", model, id=f"taught-{n}", y=None if n % 2 else "corrected", user=user)
        for asker in (user, "newcomer"):
            ask("predict", model, x=probe, user=asker)
        ask("describe", model, user=user)
        if n % 4 == 1:
            ask("forget", model, user=user)
        elif n % 4 == 2:
            ask("snapshot", model)
        yield


def lines(ask: Script, model: str, elsewhere: str) -> Iterator[None]:
    hand = Hand(Random(0))
    ask("create", model, extractor="ink_line")
    ask("learn", model, x=starter().x, y=starter().y)
    for n in count():
        user, text = f"user-{n % 2}", f"parcel number {n} is late"
        ink = [stroke.tolist() for stroke in hand.write(text)]
        ask("learn", model, x=ink, y=text, user=user, id=f"own-{n}")
        for piece in (ink[:3], ink[3:]):
            ask("append", model, id=f"drawn-{n}", x=piece)
        ask("feedback", model, id=f"drawn-{n}", y=text)
        if n % 3 == 1:
            ask("forget", model, user=user)
        else:
            ask("feedback", model, id=f"own-{n}", y=text.capitalize() if n % 3 else None, user=user)
        ask("predict", model, x=ink, user=user)
        yield


def regression(ask: Script, model: str, elsewhere: str) -> Iterator[None]:
    random = Random(0)

    def sale() -> dict[str, object]:
        return {"price": random.uniform(1, 9), "shop": random.choice(["north", "south"])}

    ask("create", model, extractor="record", task="regress")
    for n in count():
        ids = [f"sold-{n}-{place}" for place in range(10)]
        xs, ys = [sale() for _ in ids], [random.gauss(50, 9) for _ in ids]
        ask("learn_many", model, xs=xs, ys=ys, ids=ids, source="sales")
        ask.hold(model, f"open-{n}", sale(), interval=0.8)
        if n:
            ask("feedback", model, id=f"open-{n - 1}", y=random.gauss(50, 9))
        ask("feedback_many", model, ids=ids[:2], ys=[10.0, 20.0])
        ask("forget", model, ids=ids[1:3], if_seq=ask("forget", model, ids=ids[1:3], dry_run=True)["seq"])
        seq = ask("status", model)["seq"]
        ask("learn", model, x=sale(), y=1000.0)
        ask("rollback", model, to=seq)
        ask("predict_many", model, xs=[sale(), sale()], interval=0.8)
        yield


def anomalies(ask: Script, model: str, elsewhere: str) -> Iterator[None]:
    random = Random(0)

    def reading(spread: float = 1) -> list[float]:
        return [random.gauss(0, spread) for _ in range(4)]

    ask("create", model, extractor="vector", task="anomaly")
    for n in count():
        ask("observe_many", model, xs=[reading() for _ in range(20)])
        for _ in range(3):
            ask("observe", model, x=reading())
        ask("observe", model, x=reading(9), id=f"odd-{n}")
        ask("configure", model, false_alarms=0.01 * (1 + n % 5))
        ask("predict_many", model, xs=[reading(), reading(9)])
        if n % 4 == 1:
            ask("forget", model, ids=[f"odd-{n}"])
        yield


def clusters(ask: Script, model: str, elsewhere: str) -> Iterator[None]:
    random, classifier = Random(0), f"{model}-named"

    def point(group: int) -> list[float]:
        return [random.gauss(20 * (axis == group), 1) for axis in range(3)]

    ask("create", model, extractor="vector", task="cluster")
    ask("observe_many", model, xs=[point(n % 3) for n in range(150)], ids=[f"first-{n}" for n in range(150)])
    for n in count():
        ids = [f"seen-{n}-{place}" for place in range(6)]
        ask("observe_many", model, xs=[point(place % 3) for place in range(6)], ids=ids)
        cluster = ask("predict", model, x=point(n % 3))["label"]
        ask("name_cluster", model, to=classifier, cluster=cluster, label=f"name-{n % 4}", relabel=True)
        if n % 2:
            copy = ask("history", classifier, limit=1)["samples"][0]
            ask("forget", model, ids=[copy["id"]])
        ask("predict", classifier, x=point(n % 3))
        yield


def label_queue(ask: Script, model: str, elsewhere: str) -> Iterator[None]:
    random = Random(0)
    ask("create", model, extractor="text")
    ask("learn_many", model, xs=list(_TOPICS.values()), ys=list(_TOPICS))
    for n in count():
        texts = [_ticket(random, topic) for topic in (*_TOPICS, *_TOPICS)]
        ask("observe_many", model, xs=texts, ids=[f"seen-{n}-{place}" for place in range(len(texts))])
        ask.hold(model, f"asked-{n}", _ticket(random, "bill"))
        labelled, skipped = (sample["id"] for sample in ask("held", model, limit=2)["samples"])
        ask("feedback", model, id=labelled, y=random.choice(list(_TOPICS)))
        ask("discard", model, id=skipped)
        ask("held", model, limit=10_000)
        yield


def copies(ask: Script, model: str, elsewhere: str) -> Iterator[None]:
    random, challenger = Random(0), f"{model}-challenger"
    ask("create", model, extractor="text", learner="tree")
    for n in count():
        ask("learn_many", model, xs=[_ticket(random, topic) for topic in _TOPICS], ys=list(_TOPICS))
        ask("fork", model, to=challenger, learner="tree" if n % 2 else "one_r", follow=True)
        ask("learn", model, x=_ticket(random, "login"), y="login")
        ask("fit", model)
        ask("rename", challenger, to=model, swap=True)
        ask("describe", model)
        ask("drop", challenger)
        ask("rescue", model)
        ask("import", elsewhere, source=model)
        ask("describe", elsewhere)
        ask("drop", elsewhere)
        yield


def _ticket(random: Random, topic: str) -> str:
    return " ".join([*random.sample(_TOPICS[topic].split(), 3), f"ref{random.randrange(10**6)}"])


# With the number of rounds that each runs across one fault, for about a second.
COURSES: dict[str, tuple[Course, int]] = {
    "symbols": (symbols, 4),
    "lines": (lines, 1),
    "regression": (regression, 3),
    "anomalies": (anomalies, 4),
    "clusters": (clusters, 5),
    "label queue": (label_queue, 4),
    "copies": (copies, 2),
}


class DefaultLabels:
    """The daemon teaches these when it gets round to it, so they are counted and have no twin."""

    def __init__(self) -> None:
        self._ids: list[str] = []

    def __call__(self, ask: Script, model: str, elsewhere: str) -> Iterator[None]:
        client = ask.client
        client.create(model, "vector", "perceptron", hold={"days": 0.5 / 86_400})
        for n in count():
            id = f"payment-{n}"
            # Held first, since it may be taught between the two questions.
            while not any(
                client.request(op, model=model, **which)["samples"]
                for op, which in (("held", {"id": id}), ("history", {"ids": [id]}))
            ):
                client.predict(model, [n, 1], id=id, default="good")
                client.snapshot(model)
            self._ids.append(id)
            yield

    def faults(self, ask: Script, model: str) -> int:
        """How many are neither held nor taught, or are taught twice."""
        held = {sample["id"] for sample in ask.client.held(model, limit=10_000)["samples"]}
        taught = [sample["id"] for sample in ask.client.history(model, limit=1_000_000)["samples"]]
        return len(set(self._ids) - held - set(taught)) + len(taught) - len(set(taught))
