from hypothesis import given, settings
from hypothesis import strategies as st

from onlearn.engine.operations.table import Ordering
from onlearn.server.scheduler.queues import Job, ModelQueues

NAMES = st.sampled_from("abc")
ARRIVALS = st.tuples(
    NAMES, NAMES, st.sampled_from([b"1", b"2", b"3"]), st.sampled_from(Ordering), st.booleans()
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(ARRIVALS | st.integers(0, 5), min_size=20, max_size=40))
def test_every_job_runs_once_in_its_connections_order_and_overtakes_only_when_it_may(steps):
    unfinished, running, postponed = [], [], []
    # Others may go before a job that joins its own connection's backlog, or that needs two lanes.
    yielding = set()
    lanes = ModelQueues(postponed.append)

    def start(job, instant):
        for other in unfinished[: unfinished.index(job)]:
            if set(other.names) & set(job.names):
                assert other.connection != job.connection
                assert (
                    other in yielding
                    or job.turn is Ordering.PASSING
                    or (job.turn, other.turn) == (Ordering.LONG, Ordering.PASSING)
                )
        for other in running:
            assert not set(other.names) & set(job.names) or {job.turn, other.turn} == {
                Ordering.LONG,
                Ordering.PASSING,
            }
        unfinished.remove(job) if instant else running.append(job)
        return instant

    def finish(index):
        job = running.pop(index % len(running))
        unfinished.remove(job)
        lanes.finish(job)

    for step in steps:
        if isinstance(step, tuple):
            name, other, connection, turn, instant = step
            names = (name,) if turn is Ordering.PASSING or name == other else (name, other)
            job = Job(names, connection, turn, lambda job, instant=instant: start(job, instant))
            if len(names) == 2 or any(e.connection == connection and name in e.names for e in unfinished):
                yielding.add(job)
            unfinished.append(job)
            lanes.add(job)
        elif running:
            finish(step)
    while running or postponed:
        finish(0) if running else postponed.pop()()
    assert not unfinished and not lanes


def test_a_backlog_in_one_lane_lets_other_lanes_in():
    order, postponed = [], []
    lanes = ModelQueues(postponed.append)

    def instant(name):
        return Job((name,), b"1", Ordering.IN_ORDER, lambda _: order.append(name) is None)

    slow = Job(("busy",), b"1", Ordering.IN_ORDER, lambda _: False)
    for job in [slow, *(instant("busy") for _ in range(100))]:
        lanes.add(job)
    lanes.finish(slow)
    lanes.add(instant("other"))
    while postponed:
        postponed.pop()()
    assert len(order) == 101 and order.index("other") < 20
