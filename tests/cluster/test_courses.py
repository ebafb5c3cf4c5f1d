"""The fault run's load uses every task and change, and its audit notices each one that is lost or doubled."""

from itertools import count, islice
from typing import get_args

import pytest

from benchmarks.cluster_courses import COURSES, DefaultLabels
from benchmarks.cluster_script import Script
from onlearn import Client, errors
from onlearn.protocol.operations import REQUESTS
from onlearn.protocol.requests import TaskName
from onlearn.testing import Daemon

# These leave a sound model as it was.
WITHOUT_EFFECT = {"rescue"}
CHANGES = {op for op, kind in REQUESTS.items() if kind.changes}
NUMBERS = count()


class Spoiling(Client):
    """Sends the last `op` of `total` so many `times`, and answers as if the first reply had been lost."""

    def __init__(self, endpoint, op=None, total=0, times=1):
        super().__init__(endpoint)
        self.op, self.left, self.times = op, total, times

    def request(self, op, **fields):
        self.left -= op == self.op and not fields.get("dry_run")
        if self.left or op != self.op:
            return super().request(op, **fields)
        self.op = None
        for _ in range(self.times):
            super().request(op, **fields)
        return {"duplicate": True}


@pytest.fixture(scope="module")
def daemons(tmp_path_factory):
    with (
        Daemon(tmp_path_factory.mktemp("tried") / "data") as tried,
        Daemon(tmp_path_factory.mktemp("twin") / "data") as twin,
        Client(twin.endpoint) as twins_client,
    ):
        yield tried.endpoint, twins_client


def run(daemons, name, *spoiled):
    """The script, and what was found wrong with it."""
    endpoint, twin = daemons
    model = f"run-{next(NUMBERS)}/"
    with Spoiling(endpoint, *spoiled) as client:
        script = Script(client)
        try:
            list(islice(COURSES[name][0](script, model, f"moved-{model}"), 2))
        except errors.OnlearnError as error:
            return script, error.message
        script.read_all(model)
        # A model that should have been dropped is read too, and the twin has none.
        script.read_all(f"moved-{model}")
        return script, next(script.departures(twin), None)


@pytest.fixture(scope="module")
def sound(daemons):
    return {name: run(daemons, name) for name in COURSES}


def test_without_a_fault_nothing_is_found_and_every_task_and_change_is_used(sound):
    assert [found for _, found in sound.values() if found] == []
    steps = [step for script, _ in sound.values() for step in script.steps]
    assert {step.op for step in steps} >= CHANGES
    assert {step.reply["task"] for step in steps if step.op == "describe"} == set(get_args(TaskName))


@pytest.mark.parametrize("name", COURSES)
def test_each_kind_of_change_that_is_lost_is_found(daemons, sound, name):
    ops = [step.op for step in sound[name][0].steps if not step.fields.get("dry_run")]
    # An import is not one request, and is repeated until its model is there.
    for op in sorted(CHANGES.intersection(ops) - WITHOUT_EFFECT - {"create", "import"}):
        assert run(daemons, name, op, ops.count(op), 0)[1], op


@pytest.mark.parametrize(
    ("name", "op"), [("symbols", "append"), ("anomalies", "observe_many"), ("copies", "rename")]
)
def test_a_change_that_is_applied_twice_is_found(daemons, name, op):
    assert run(daemons, name, op, 1, 1)[1] is None
    assert run(daemons, name, op, 1, 2)[1]


def test_a_lost_default_label_is_found(onlearn_client):
    course, script = DefaultLabels(), Script(onlearn_client)
    list(islice(course(script, "m", ""), 3))
    assert course.faults(script, "m") == 0
    onlearn_client.forget("m", ids=["payment-1"])
    assert course.faults(script, "m") == 1
