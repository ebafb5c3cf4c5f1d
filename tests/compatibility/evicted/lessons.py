"""Lessons by which users pushed shared examples out of a model of the first release.

`folder.tar.xz` is what that release (commit dc82b06) stored of them. This file was run with its daemon's
endpoint as the argument, and the daemon was then stopped.
"""

import sys
import time
from random import Random

from onlearn import Client

LABELS = "abcd"
LEARNER = {"name": "nearest_hull", "capacity": 10}
USERS = [f"user {number}" for number in range(6)]


def sample(label, chance):
    return [(label == other) + chance.gauss(0, 0.05) for other in (*LABELS, "zugzwang", "quixotic")]


def shared_lessons():
    chance = Random(0)
    return [{"x": sample(label, chance), "y": label} for label in LABELS * 2]


def private_lessons(users):
    for user in users:
        chance = Random(user)
        for label in (*LABELS, *{"user 0": ["zugzwang"], "user 5": ["quixotic"]}.get(user, ())):
            yield {"x": sample(label, chance), "y": label, "user": user, "id": label}


def teach(client, model, lessons):
    for lesson in lessons:
        client.request("learn", model=model, **lesson)


def main(endpoint):
    with Client(endpoint) as client:
        client.create("whole", "vector", LEARNER)
        teach(client, "whole", [*shared_lessons(), *private_lessons(USERS)])
        # Its history begins after the first user's lessons, when nothing had been evicted yet.
        client.create("trimmed", "vector", {**LEARNER, "capacity": 13}, history={"samples": 0})
        teach(client, "trimmed", [*shared_lessons(), *private_lessons(USERS[:1])])
        client.snapshot("trimmed")
        while client.describe("trimmed")["oldest"] < 13:
            time.sleep(0.1)
        client.configure("trimmed", history={"samples": 1000})
        teach(client, "trimmed", private_lessons(USERS[1:]))
        for model in ("whole", "trimmed"):
            print(model, client.predict(model, sample("a", Random(1))))


if __name__ == "__main__":
    main(sys.argv[1])
