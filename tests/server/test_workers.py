"""No exception on a worker is dropped, and no reply is empty."""

import pytest

from onlearn.protocol.errors import Internal
from onlearn.protocol.requests import Ordering
from onlearn.server import dispatcher


def fail():
    raise EOFError


def test_a_bug_around_an_operation_is_answered_and_logged(rig, logs, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(dispatcher, "load_kernel", fail)
        with pytest.raises(Internal, match="EOFError"):
            rig("create", "m", extractor="text", once=["me", 1])
    assert [entry["event"] for entry in logs if entry["log_level"] == "error"] == ["request_failed"]
    assert rig("create", "m", extractor="text", once=["me", 1])["created"]


def test_a_bug_in_the_daemons_own_work_is_logged(rig, logs):
    rig.dispatcher.work_on("m", Ordering.LONG, fail)
    rig.run_until(lambda: rig.dispatcher.is_idle)
    assert [entry["event"] for entry in logs] == ["chore_failed"]
