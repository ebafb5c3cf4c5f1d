"""How the operations on samples get their model, and when they must leave the serving thread."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from onlearn.engine.activity import Activity
from onlearn.engine.call import Call
from onlearn.engine.engine import Engine, holding
from onlearn.engine.following import catch_up, is_behind
from onlearn.engine.model import Model
from onlearn.engine.pool import Pool
from onlearn.engine.slot import Slot
from onlearn.store.cleaning import needs_tidying, tidy
from onlearn.wire.requests import ModelRequest

# What a request may be expected to take on the serving thread.
_SHORT_SECONDS = 0.002


@contextmanager
def serving(
    engine: Engine, request: ModelRequest, call: Call, teaches: bool = False
) -> Iterator[tuple[Slot, Model, Pool]]:
    with ExitStack() as held:
        while True:
            slot = engine.slot(request.model)
            _get_ready(engine, slot, request, call, teaches)
            if teaches:
                held.enter_context(holding(slot.writer, call))
            model, pool = held.enter_context(engine.instance(slot, call))
            # A prediction may go past a swap, and find that the name has moved while it waited.
            if slot.name == request.model:
                break
            held.close()
        call.slot = slot
        slot.activity = slot.activity or Activity(slot.id, engine.alarms)
        started = engine.clock.elapsed()
        yield slot, model, pool
        seconds = engine.clock.elapsed() - started
        if model.outputs:
            slot.costs[request.op] = seconds, max(call.size, 1)
        if teaches:
            slot.unsaved_work += seconds
        if teaches or pool.changed:
            engine.residence.weigh(slot)
        else:
            engine.residence.touch(slot)


def _get_ready(engine: Engine, slot: Slot, request: ModelRequest, call: Call, teaches: bool) -> None:
    cost = slot.costs.get(request.op)
    # A first request may have to compile its kernels.
    if cost is None or cost[0] * max(1.0, call.size / cost[1]) > _SHORT_SECONDS:
        call.will_take_long()
    if teaches and engine.store.committer.failing:
        call.will_take_long()
        # A lesson that fails costs a reload, which would hold up predictions. So try the disk first.
        engine.store.commit(lambda _: None, call.size)
    if is_behind(engine, slot.record):
        call.will_take_long()
        # Whoever has the writer may keep it for long, and a prediction does not wait for that.
        if slot.writer.acquire(blocking=teaches):
            try:
                catch_up(engine, slot)
            finally:
                slot.writer.release()


def bring_to_rest(engine: Engine, slot: Slot) -> None:
    """Afterwards the record and the journal are the whole truth about the model. Needs `slot.writer`."""
    with engine.watching(slot):
        catch_up(engine, slot)
        with slot.lock:
            if slot.pool is not None and slot.pool.changed and not engine.store.committer.failing:
                slot.submit()
        slot.await_commits()


def finish_cleaning(engine: Engine, slot: Slot) -> None:
    """Needs `slot.writer`."""
    with engine.watching(slot):
        if needs_tidying(slot.record):
            tidy(engine.store, slot.id)
