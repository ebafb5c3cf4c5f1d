"""Generates records: the readings of pumps, some of which are wearing out."""

from random import Random
from typing import Any


def reading(random: Random) -> tuple[dict[str, Any], str]:
    state = random.choices(["sound", "worn", "blocked"], [5, 3, 2])[0]
    kind, load = random.choice(["piston", "rotary", "screw"]), random.uniform(0.4, 1)
    return {
        "kind": kind,
        "load": round(load, 2),
        "celsius": round(random.gauss(35 + 30 * load + {"worn": 7, "blocked": 12}.get(state, 0), 4), 1),
        "vibration": round(random.gauss((4 if kind == "piston" else 2) + 1.6 * (state == "worn"), 0.5), 2),
        "flow": round(random.gauss(load * (55 if state == "blocked" else 90), 7), 1),
    }, state
