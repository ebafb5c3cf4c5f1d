"""The parts of the spam benchmark that try a shared site: users who disagree, and senders who disguise."""

import random
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from benchmarks.datasets import Pairs
from benchmarks.spam_disguises import HIDDEN, VISIBLE, disguised, tagged, through_a_new_server, undisguised
from benchmarks.spam_filters import Bogofilter, Onlearn, Outcome, Row, outcome
from onlearn import Client

# The first messages are taught, the next are there for wrong lessons, and the rest are asked about.
TAUGHT, ASKED_FROM = 2500, 3500
USERS, WRONG_EACH_WAY, DISGUISED = 50, 200, 200
FIRST_RELEASE = {"name": "spam", "half_life": None, "passages": False}, {"name": "mail", "reading": 1}

Lessons = list[tuple[str | None, bytes, str]]


def users(client: Client, scratch: Path, sets: dict[str, Pairs]) -> Iterator[Row]:
    """bogofilter has one word list for all, and takes no account of order."""
    for name, pairs in sets.items():
        asked, chance = pairs[ASKED_FROM:], random.Random(0)
        honest: Lessons = [(f"user {at % USERS}", *pair) for at, pair in enumerate(pairs[:TAUGHT])]
        wrong = [_wrong(f"user {user}", pairs[TAUGHT:ASKED_FROM], chance) for user in range(3)]
        three = [lesson for own in wrong for lesson in own]
        (peer := Bogofilter(scratch)).learn_all(pairs[:TAUGHT])
        theirs = outcome(peer.judge_all(asked), asked)
        their_costs = {}
        for count, lessons in ((1, wrong[0]), (3, three)):
            (twin := peer.copy()).learn_all([(message, label) for _, message, label in lessons])
            their_costs[count] = _cost(theirs, outcome(twin.judge_all(asked), asked))

        (ours := Onlearn(client)).judge_then_learn(pairs[:TAUGHT])
        postmasters = _for_others(ours, asked)
        costs = [("1 wrong, postmaster", 1, _cost(postmasters, _for_others(_taught(ours, wrong[0]), asked)))]
        shared = _for_others(ours := _taught(Onlearn(client), honest), asked)
        yield Row(name, "1 - AUC, the postmaster's, %", postmasters.disorder, theirs.disorder)
        yield Row(name, "1 - AUC, 50 users', %", shared.disorder, theirs.disorder, 1.5 * postmasters.disorder)
        yield Row(name, "spam missed, the postmaster's, %", postmasters.missed, theirs.missed)
        yield Row(name, "spam missed, 50 users', %", shared.missed, theirs.missed)
        for count, lessons in ((1, wrong[0]), (3, three[len(wrong[0]) :])):
            costs.append(
                (f"{count} wrong of 50", count, _cost(shared, _for_others(_taught(ours, lessons), asked)))
            )
        places = [*(at / TAUGHT for at in range(TAUGHT)), *(chance.random() for _ in three)]
        mixed = [
            lesson for _, lesson in sorted(zip(places, honest + three, strict=True), key=lambda each: each[0])
        ]
        costs.append(
            ("3 from the start", 3, _cost(shared, _for_others(_taught(Onlearn(client), mixed), asked)))
        )
        for case, count, cost in costs:
            for what, own, peers in zip(
                ("ham in 1,000", "% of catch"), cost, their_costs[count], strict=True
            ):
                yield Row(name, f"{case}: {what}", own, peers, 2.0 if count == 1 else 4.0)


def disguises(client: Client, scratch: Path, sets: dict[str, Pairs]) -> Iterator[Row]:
    """The percent of the catch that each costs. Visible padding may cost half of what it once did."""
    for name, pairs in sets.items():
        spam, ham = ([pair for pair in pairs[ASKED_FROM:] if pair[1] == label] for label in ("spam", "ham"))
        (first := Onlearn(client, *FIRST_RELEASE)).judge_then_learn(pairs[:TAUGHT])
        whole, *padded = (
            _called_spam(disguised(spam[:DISGUISED], ham, each), first)[0]
            for each in (undisguised, *VISIBLE.values())
        )
        limits = [5.0] * len(HIDDEN) + [_lost(whole, caught) / 2 for caught in padded]
        # The archive has been through other filters, which were always right.
        archive = [(tagged(message, label), label) for message, label in pairs[:TAUGHT]]
        (ours := Onlearn(client)).judge_then_learn(archive)
        (peer := Bogofilter(scratch)).learn_all(pairs[:TAUGHT])
        (tagged_peer := Bogofilter(scratch)).learn_all(archive)

        plain = _called_spam(disguised(spam[:DISGUISED], ham, undisguised), ours, peer)
        for (what, disguise), limit in zip((HIDDEN | VISIBLE).items(), limits, strict=True):
            caught = _called_spam(disguised(spam[:DISGUISED], ham, disguise), ours, peer)
            yield Row(name, f"{what}, %", _lost(plain[0], caught[0]), _lost(plain[1], caught[1]), limit)
        right, passed = (
            _called_spam([(tagged(message, verdict), "spam") for message, _ in spam], ours, tagged_peer)
            for verdict in ("spam", "ham")
        )
        yield Row(name, "other filters' tags, %", _lost(right[0], passed[0]), _lost(right[1], passed[1]), 5.0)

        moved = [
            (through_a_new_server(message, at), label) for at, (message, label) in enumerate(spam[:30] + ham)
        ]
        before = _called_spam(moved[30:], ours, peer)
        ours.judge_then_learn(moved[:30])
        peer.learn_all(moved[:30])
        after = _called_spam(moved[30:], ours, peer)
        more = [1000 * (now - then) / len(ham) for then, now in zip(before, after, strict=True)]
        yield Row(name, "30 reports, new server: ham in 1,000", more[0], more[1], 2.0)


def many_users(client: Client, pairs: Pairs) -> Iterator[Row]:
    """Ten users rescue a spam each, and all the others report one. The last half is set beside the first."""
    (ours := Onlearn(client)).judge_then_learn(pairs[:TAUGHT])
    spam, sizes, kept = [message for message, label in pairs if label == "spam"], [], []
    for half in (range(10), range(10, 2505), range(2505, 5000)):
        _taught(ours, [(str(user), spam[user % len(spam)], "ham" if user < 10 else "spam") for user in half])
        sizes.append(client.describe(ours.model)["memory"])
        kept.append(
            sum(client.predict(ours.model, spam[user], user=str(user))["score"] >= 0 for user in range(10))
        )
    first, last = ((sizes[at + 1] - sizes[at]) / 2495 for at in range(2))
    yield Row("sms", "bytes for a user with one lesson", last, first, 1.1 * first)
    yield Row("sms", "of 10 early rescues, those lost", kept[-1], kept[0], 0)


def _wrong(user: str, pairs: Pairs, chance: random.Random) -> Lessons:
    lessons: Lessons = []
    for label, other in (("spam", "ham"), ("ham", "spam")):
        own = [message for message, truth in pairs if truth == label]
        lessons += [(user, message, other) for message in chance.sample(own, WRONG_EACH_WAY)]
    chance.shuffle(lessons)
    return lessons


def _taught(ours: Onlearn, lessons: Lessons) -> Onlearn:
    for user, run in groupby(lessons, lambda lesson: lesson[0]):
        _, xs, ys = zip(*run, strict=True)
        ours.client.learn_many(ours.model, xs, ys, user=user)
    return ours


def _for_others(ours: Onlearn, asked: Pairs) -> Outcome:
    return outcome(ours.judge_all(asked, "one who never teaches"), asked)


def _cost(before: Outcome, after: Outcome) -> tuple[float, float]:
    """More ham lost in 1,000, and the percent of the catch that is lost."""
    return 10 * (after.lost - before.lost), _lost(100 - before.missed, 100 - after.missed)


def _lost(before: float, after: float) -> float:
    return 100 * (1 - after / before)


def _called_spam(pairs: Pairs, *filters: Onlearn | Bogofilter) -> list[int]:
    return [sum(judged.verdict == "spam" for judged in each.judge_all(pairs)) for each in filters]
