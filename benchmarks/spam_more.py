"""Mail and text without a peer: personal verdicts, a model with too little ham, and the other learners.

    python benchmarks/spam_more.py DATA_FOLDER [--part NAME]...

It has no targets: these figures are the reasons for defaults.
"""

import random
import re
import sys
import tempfile
from collections import Counter
from itertools import pairwise
from pathlib import Path

import click
import numpy as np

from onlearn import Client
from onlearn.testing import Daemon

# Run as a script, only this folder is on the path.
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from benchmarks.datasets import Pairs, messages
from benchmarks.spam_filters import Onlearn, outcome

DISPUTES = 100
DRAWS = 8
HAM_TAUGHT = (1, 2, 3, 5, 10, 30, 200)
TEXT_LEARNERS = ("naive_bayes", "logistic", "passive_aggressive", "perceptron", "widrow_hoff")
_FROM = re.compile(rb"^From:.*?([\w.+-]+@[\w.-]+)", re.MULTILINE)
_LIST = re.compile(rb"^List-Id:.*<(.+)>", re.MULTILINE)


def users(client: Client, folder: Path) -> None:
    """One user reports a sender's message and another rescues it. Both are asked about the sender's next."""
    pairs = messages(folder, "spamassassin", "index-shuffled")
    (ours := Onlearn(client)).judge_then_learn(pairs[:2000])
    by_sender: dict[bytes, list[bytes]] = {}
    for message, label in pairs[2000:5000]:
        if label == "ham" and (sender := _FROM.search(message)):
            by_sender.setdefault(sender[1], []).append(message)
    disputes = [own[:2] for own in by_sender.values() if len(own) > 1][:DISPUTES]
    others = [message for message, _ in pairs[5000:]]
    own_verdicts, changed = [], []
    for number, (first, second) in enumerate(disputes):
        opinions = [(f"reporter {number}", "spam"), (f"rescuer {number}", "ham")]
        for user, label in opinions[:: 1 if number % 2 else -1]:
            client.learn(ours.model, first, label, user=user, id="disputed")
        verdicts = [client.predict(ours.model, second, user=user)["verdict"] for user, _ in opinions]
        own_verdicts.append(verdicts == ["spam", "ham"])
        sender = _FROM.findall(first)[0]
        asked = [other for other in others[number % 20 :: 20] if sender not in other]
        shared, personal = (
            client.predict_many(ours.model, asked, user=user)["remarks"]["verdict"]
            for user in (None, opinions[0][0])
        )
        changed += [a != b for a, b in zip(shared, personal, strict=True)]
        for user, _ in opinions:
            client.feedback(ours.model, "disputed", None, user=user)
    print(f"both users get their own verdict: {sum(own_verdicts)} of {len(own_verdicts)} senders")
    print(f"other senders' mail whose verdict the reporter's layer changed: {sum(changed)} of {len(changed)}")


def little_ham(client: Client, folder: Path) -> None:
    """Means of several draws, since much depends on which ham is taught."""
    for name, index in (("spamassassin", "index-shuffled"), ("enron1", "index")):
        pairs = messages(folder, name, index)
        spam, ham = ([pair for pair in pairs[:2500] if pair[1] == label] for label in ("spam", "ham"))
        figures = np.zeros((len(HAM_TAUGHT), 2))
        for rng in map(random.Random, range(DRAWS)):
            taught, asked = rng.sample(ham, HAM_TAUGHT[-1]), rng.sample(pairs[2500:], 500)
            (ours := Onlearn(client, {"name": "spam", "enough": 1})).judge_then_learn(rng.sample(spam, 200))
            for row, (before, count) in zip(figures, pairwise((0, *HAM_TAUGHT)), strict=True):
                ours.judge_then_learn(taught[before:count])
                result = outcome(ours.judge_all(asked), asked)
                row += result.lost / DRAWS, result.missed / DRAWS
        for count, (lost, missed) in zip(HAM_TAUGHT, figures, strict=True):
            print(f"{name}, 200 spam and {count} ham, enough 1: {lost:.1f}% lost, {missed:.1f}% missed")
    pairs = messages(folder, "spamassassin", "index")
    places = [at for at, (_, label) in enumerate(pairs, 1) if label == "ham"][:10]
    print(f"spamassassin in order has its first ten ham at {places}")
    for enough in (0, 1, 5):
        judged = Onlearn(client, {"name": "spam", "enough": enough}).judge_then_learn(pairs)
        _, lost, missed, *_ = outcome(judged, pairs)
        print(f"spamassassin in order, enough {enough}: {lost:.2f}% lost, {missed:.1f}% missed")


def graham(client: Client, folder: Path) -> None:
    for name, index in (("spamassassin", "index-shuffled"), ("enron1", "index"), ("sms", "index")):
        pairs = messages(folder, name, index)
        disorder, lost, missed, *_ = outcome(Onlearn(client, "graham").judge_then_learn(pairs), pairs)
        print(f"graham on {name}: 1 - AUC {disorder:.3f}%, {lost:.2f}% lost, {missed:.1f}% missed")


def text(client: Client, folder: Path) -> None:
    sets = {name: _as_text(messages(folder, name, "index")[:3000]) for name in ("sms", "enron1")}
    sets["mailing lists"] = _list_posts(messages(folder, "spamassassin", "index-shuffled"))
    for learner in (*TEXT_LEARNERS, "spam"):
        figures = []
        for name, pairs in sets.items():
            if learner != "spam" or name != "mailing lists":
                xs, ys = zip(*pairs, strict=True)
                client.create("text", "text", learner)
                right = np.array(client.learn_many("text", xs, ys)["labels"]) == np.array(ys)
                client.drop("text")
                figures.append(f"{name} {right.mean():.1%} (first 200: {right[:200].mean():.1%})")
        print(f"text with {learner}: {', '.join(figures)}")


def _as_text(pairs: Pairs) -> Pairs:
    return [(message.decode(errors="replace"), label) for message, label in pairs]


def _list_posts(pairs: Pairs) -> Pairs:
    """The start of each post to the eight busiest lists, without the footer that names the list."""
    posts = [
        (message.partition(b"\n\n")[2].partition(b"\n____")[0][:400], found[1].decode())
        for message, label in pairs
        if label == "ham" and (found := _LIST.search(message))
    ]
    busiest = dict(Counter(name for _, name in posts).most_common(8))
    return _as_text([post for post in posts if post[1] in busiest])


PARTS = {part.__name__: part for part in (users, little_ham, graham, text)}


@click.command(help=__doc__)
@click.argument("data_folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--part", "parts", type=click.Choice(list(PARTS)), multiple=True)
def main(data_folder: Path, parts: tuple[str, ...]) -> None:
    with (
        tempfile.TemporaryDirectory() as scratch,
        Daemon(scratch) as daemon,
        Client(daemon.endpoint) as client,
    ):
        for part in parts or PARTS:
            PARTS[part](client, data_folder)


if __name__ == "__main__":
    main()
