"""A step of the wall clock destroys nothing."""

import pytest

from onlearn.engine.clock import DAY, Clock
from onlearn.protocol.errors import Invalid

HOUR, YEAR = 3600.0, 365 * DAY


@pytest.fixture
def step(rig):
    """Sets the wall clock's error, while the time that has passed stays true."""
    error, true = [0.0], rig.now
    rig.now = lambda: true() + error[0]
    rig.restart()
    for name in ("m", "other"):
        rig("create", name, extractor="vector", learner="ledger", history={"days": 30})
    return lambda seconds: error.__setitem__(0, seconds)


def teach(rig, model="m"):
    return rig("learn", model, x=[1], y="a")["seq"]


def seqs(rig):
    return [sample["seq"] for sample in rig("history", "m")["samples"]]


@pytest.mark.parametrize("restart", [False, True])
def test_a_rollback_by_time_keeps_all_that_came_before_it(rig, step, restart):
    teach(rig)
    step(HOUR)
    teach(rig), teach(rig, "other")
    step(0)
    teach(rig)
    if restart:
        rig.restart()
    teach(rig), teach(rig, "other")
    before = rig.now()
    teach(rig)
    assert rig("history", "other")["samples"][-1]["time"] <= before
    assert rig("rollback", "m", before=before)["undone"] == 1
    assert seqs(rig) == [1, 2, 3, 4]


@pytest.mark.parametrize("error", [YEAR, -YEAR])
def test_a_short_step_expires_nothing_and_keeps_nothing_past_its_days(rig, step, error):
    for id in ("before", "during", "after"):
        step(error if id == "during" else 0)
        teach(rig), rig("predict", "m", x=[1], id=id)
        rig.chores(3)
    assert (rig("describe", "m")["held"], seqs(rig)) == (3, [1, 2, 3])
    for _ in range(4):
        rig.chores(31 * DAY)
    assert (rig("describe", "m")["held"], seqs(rig)) == (0, [])


def test_a_step_that_lasts_is_believed(rig, step):
    rig("predict", "m", x=[1], id="old")
    step(YEAR)
    rig.chores()
    rig("predict", "m", x=[1], id="new")
    rig.chores(DAY)
    assert [sample["id"] for sample in rig("held", "m")["samples"]] == ["new"]


def test_the_time_for_which_the_daemon_was_down_is_in_doubt_for_half_a_day():
    elapsed = [0.0]
    clock = Clock(lambda: YEAR + elapsed[0], lambda: elapsed[0], last_known=5.0)
    assert (clock.earliest(), clock.latest()) == (5.0, YEAR)
    elapsed[0] = DAY / 2
    assert clock.earliest() == YEAR + DAY / 2


def test_a_clock_that_goes_over_a_stretch_again_gives_no_stamp_twice():
    readings = [1.8e9 + step for step in (0, 0, 0, 1, 0, 0, 1, 0)]
    clock = Clock(iter([0.0, *readings]).__next__, lambda: 0.0)
    stamps = [clock.stamp() for _ in readings]
    assert len(set(stamps)) == len(stamps) and stamps == pytest.approx(readings, abs=1e-5, rel=0)


@pytest.mark.parametrize(
    ("op", "field"),
    [("forget", "before"), ("forget", "since"), ("rollback", "before"), ("history", "before")],
)
def test_a_time_in_milliseconds_is_refused(rig, step, op, field):
    teach(rig)
    with pytest.raises(Invalid, match="milliseconds"):
        rig(op, "m", **{field: rig.now() * 1000})
    assert seqs(rig) == [1]
