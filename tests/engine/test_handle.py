"""What a model's handle enforces."""

import pytest

from onlearn.engine.runtime.context import NeedsWorker, RequestContext


@pytest.fixture
def handle(rig):
    rig("create", "m", extractor="vector", learner="ledger")
    rig("learn", "m", x=[1], y="a")
    rig("predict", "m", x=[1], id="held")
    return rig.engine.handle("m")


def test_an_access_is_dead_after_its_block(handle):
    with handle.write() as writer, writer.edit() as access:
        assert access.model.learned == 1
    for use in (lambda: access.model, lambda: access.submit(None), writer.edit):
        with pytest.raises(AttributeError):
            use()


def test_the_serving_thread_waits_for_no_lock_and_reads_past_a_writer(handle):
    context = RequestContext(on_serving_thread=True)
    with handle.write():
        with pytest.raises(NeedsWorker):
            handle.write(context)
        with handle.read(context), pytest.raises(NeedsWorker):
            handle.read(context)
    assert not handle.is_in_use


@pytest.mark.parametrize("changes", ["the model", "the held samples"])
def test_asking_for_a_worker_after_a_change_is_a_bug_that_is_caught(rig, handle, changes):
    context = RequestContext(on_serving_thread=True)
    with (
        pytest.raises(AssertionError, match="twice"),
        handle.write() as writer,
        writer.edit(context) as access,
    ):
        if changes == "the model":
            access.model.seq += 1
        else:
            access.held.release(next(iter(access.held.entries)))
        context.require_worker()
    assert rig("describe", "m")["seq"] == 1
