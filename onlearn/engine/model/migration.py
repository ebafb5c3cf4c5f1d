"""Converts the engine's part of a snapshot that the first release wrote."""

from typing import Any

import numpy as np

from onlearn.engine.model.drift.watch import Watch
from onlearn.engine.model.fields import LearnedFields
from onlearn.engine.model.metrics import RECENT
from onlearn.engine.model.saved import saved_array
from onlearn.sdk import State
from onlearn.sdk._pipeline.scaling import TargetScale


def is_outdated(state: State) -> bool:
    return "watch" not in state


def upgraded(state: State, regresses: bool) -> State:
    """What it never recorded starts empty: its fields, its alarms' usual rates, its ids' predictions."""
    is_taught = bool(state.get("seq"))
    watch, fields = Watch(regresses), LearnedFields()
    watch.grow(len(saved_array(state.get("labels"), "counts", np.int64, None)))
    fields.is_whole = not is_taught
    lessons = saved_array(state.get("ids"), "lessons", np.float64, None, 3)
    saved_array(state.get("traces"), "traces", np.uint8, None)
    return {
        **state,
        "is_taught": is_taught,
        "heaviest": 0.0,
        "mean_target": TargetScale().state(),
        "watch": watch.state(),
        "fields": fields.state(),
        "metrics": _metrics(state.get("metrics"), regresses),
        "ids": {**state["ids"], "lessons": np.pad(lessons, ((0, 0), (0, 3)), constant_values=np.nan)},
        "traces": {**state["traces"], "senders": np.zeros(0, np.int64), "lists_all_senders": not is_taught},
    }


def _metrics(state: Any, regresses: bool) -> State:
    totals = saved_array(state, "totals", np.float64, 4 if regresses else 7)
    recent = saved_array(state, "recent", *((np.float64, RECENT) if regresses else (np.int64, RECENT, 2)))
    # A seq that no lesson will have marks an entry as filled.
    seqs = (np.arange(RECENT) < totals[0]) * 2**52
    return {
        **state,
        "totals": np.append(totals, [totals[0]] if regresses else [totals[0], 0]),
        "recent": np.column_stack([recent, seqs]),
    }
