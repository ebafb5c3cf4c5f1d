"""Converts the engine's part of a snapshot that the first release wrote."""

import numpy as np

from onlearn.engine.model.fields import LearnedFields
from onlearn.engine.model.metrics import RECENT
from onlearn.engine.model.saved import require, saved_array
from onlearn.engine.model.tasks.task import Task
from onlearn.sdk import State


def is_outdated(state: State) -> bool:
    return "watch" not in state


def upgraded(state: State, new: Task) -> State:
    """What it never recorded starts as in a `new` task: its alarms' usual rates, fields and ids' guesses."""
    is_taught, fields = bool(state.get("seq")), LearnedFields()
    fields.is_whole = not is_taught
    new.watch.grow(len(saved_array(state.get("labels"), "counts", np.int64, None)))
    lessons = saved_array(state.get("ids"), "lessons", np.float64, None, 3)
    saved_array(state.get("traces"), "traces", np.uint8, None)
    blank, metrics = new.metrics.state(), state.get("metrics", {})
    totals = saved_array(metrics, "totals", np.float64, None)
    recent = metrics.get("recent")
    require(0 < len(totals) < len(blank["totals"]) and isinstance(recent, np.ndarray), "metrics")
    require(recent.shape in ((RECENT,), (RECENT, 2)), "metrics")
    # The recent entries have had a turn for each that was scored. A seq that no lesson has marks them filled.
    blank["totals"][: len(totals) + 1] = *totals, totals[0]
    seqs = (np.arange(RECENT) < totals[0]) * 2**52
    return {
        **new.state(),
        **state,
        "is_taught": is_taught,
        "fields": fields.state(),
        "metrics": {**metrics, "totals": blank["totals"], "recent": np.column_stack([recent, seqs])},
        "ids": {**state["ids"], "lessons": np.pad(lessons, ((0, 0), (0, 3)), constant_values=np.nan)},
        "traces": {**state["traces"], "senders": np.zeros(0, np.int64), "lists_all_senders": not is_taught},
    }
