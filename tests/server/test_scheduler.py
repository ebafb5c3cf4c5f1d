"""The scheduler's order, for any interleaving of arrivals, ends of work and replies."""

from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from onlearn.engine.runtime.context import RequestContext
from onlearn.protocol.decode import typed_request
from onlearn.protocol.requests import Ordering
from onlearn.server.scheduler.jobs import Ticket
from onlearn.server.scheduler.scheduler import Scheduler
from onlearn.store.receipts import Once

REQUESTS = {
    "learn": {"op": "learn", "x": 1, "y": 1},
    "learn for a user": {"op": "learn", "x": 1, "y": 1, "user": "ann"},
    "learn with an id": {"op": "learn", "x": 1, "y": 1, "id": "a"},
    "predict": {"op": "predict", "x": 1},
    "overtake": {"op": "predict", "x": 1, "overtake": True},
    "append": {"op": "append", "id": "a", "x": [1]},
    "overtaking append": {"op": "append", "id": "a", "x": [1], "overtake": True},
    "forget": {"op": "forget"},
    "fork": {"op": "fork"},
}
NAMES = st.sampled_from("aab")
ARRIVALS = st.tuples(
    st.sampled_from([*REQUESTS, "learn", "learn", "append", "chore"]),
    NAMES,
    st.sampled_from("123"),
    # Few numbers, so that changes are often sent again.
    st.none() | st.integers(1, 6),
)
EVENTS = st.tuples(st.sampled_from(["start", "start", "end", "answer", "fail"]), st.integers(0, 3))


def ticket_for(kind, name, connection, number=None):
    request = typed_request({**REQUESTS[kind], "model": name, **({"to": "b"} if kind == "fork" else {})})
    once = Once(0, number) if number and request.changes else None
    return Ticket(connection, request, request.models, RequestContext(1, once), "new")


class Driver:
    """Stands for the dispatcher, and checks each job as it starts."""

    def __init__(self):
        self.applied = Counter()
        self.scheduler = Scheduler(lambda once: "applied" if self.applied[once] else "new")
        self.unfinished, self.running, self.unanswered, self.started = [], [], [], []

    def arrive(self, kind, name, connection, number=None):
        if kind == "chore":
            self.scheduler.submit_chore(name, Ordering.LONG, print)
        else:
            self.unfinished.append(ticket := ticket_for(kind, name, connection, number))
            self.scheduler.submit(ticket)

    def start(self, _=0):
        if job := self.scheduler.next_job():
            self.check(job)
            self.running.append(job)
            self.started += job.tickets
        return job

    def check(self, job):
        for other in self.running:
            if set(other.names) & set(job.names):
                assert {job.ordering, other.ordering} == {Ordering.LONG, Ordering.PASSING}
        assert (
            len({(each.connection, each.models, getattr(each.request, "user", None)) for each in job.tickets})
            <= 1
        )
        for place, ticket in enumerate(job.tickets):
            for earlier in self.unfinished[: self.unfinished.index(ticket)]:
                if earlier.connection == ticket.connection and set(earlier.models) & set(ticket.models):
                    may_overtake = getattr(ticket.request, "overtake", False)
                    assert earlier in job.tickets[:place] or may_overtake
            under_way = [each for other in self.running + self.unanswered for each in other.tickets]
            if once := ticket.context.once:
                assert once not in [each.context.once for each in under_way + job.tickets[:place]]
                assert (ticket.verdict == "applied") == bool(self.applied[once])

    def end(self, index=0):
        if self.running:
            job = self.running.pop(index % len(self.running))
            self.unfinished = [each for each in self.unfinished if each not in job.tickets]
            self.scheduler.done(job)
            self.unanswered += [job] if job.tickets else []

    def answer(self, index=0, saved=True):
        if self.unanswered:
            job = self.unanswered.pop(index % len(self.unanswered))
            self.applied.update(each.context.once for each in job.tickets if saved and each.verdict == "new")
            self.scheduler.answered(job)

    def fail(self, index):
        self.answer(index, saved=False)

    def drain(self):
        while self.start() or self.running or self.unanswered:
            self.end()
            self.answer()


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(ARRIVALS | EVENTS, min_size=30, max_size=70))
def test_each_request_runs_once_in_its_connections_order_and_each_change_is_made_once(steps):
    driver = Driver()
    for step in steps:
        driver.arrive(*step) if len(step) == 4 else getattr(driver, step[0])(step[1])
    driver.drain()
    assert not driver.unfinished and driver.scheduler.is_idle
    assert len(driver.started) == len(set(driver.started))
    assert all(count == 1 for once, count in driver.applied.items() if once)


def test_lessons_that_wait_for_the_first_ones_reply_go_together():
    driver = Driver()
    for _ in range(5):
        driver.arrive("learn", "a", "1")
    assert len(driver.start().tickets) == 1
    driver.end()
    assert driver.start() is None
    driver.answer()
    assert len(driver.start().tickets) == 4


def test_a_prediction_passes_a_long_job_unless_its_own_lesson_waits():
    driver = Driver()
    for kind, connection in (("forget", "1"), ("learn", "2"), ("predict", "2"), ("predict", "3")):
        driver.arrive(kind, "a", connection)
    assert [job.connection for job in iter(driver.start, None)] == ["1", "3"]


def test_a_backlog_holds_up_neither_another_model_nor_another_connection():
    driver = Driver()
    for _ in range(100):
        driver.arrive("predict", "busy", "1")
    driver.arrive("predict", "busy", "2")
    driver.arrive("predict", "other", "1")
    driver.drain()
    first = [(each.connection, each.models) for each in driver.started[:4]]
    assert ("1", ("other",)) in first and ("2", ("busy",)) in first
