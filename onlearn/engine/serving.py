"""How the operations on samples get their model, and when they must leave the serving thread."""

from onlearn.engine.activity import Activity
from onlearn.engine.call import Call
from onlearn.engine.engine import Engine, acquire
from onlearn.engine.following import catch_up, is_behind
from onlearn.engine.model import Model
from onlearn.engine.pool import Pool
from onlearn.engine.slot import Slot
from onlearn.store.cleaning import needs_tidying, tidy
from onlearn.wire.requests import ModelRequest

# What a request may be expected to take on the serving thread.
_SHORT_SECONDS = 0.002
# Gathered lessons are mostly Python, so on a worker they would only fight the serving thread for the GIL.
_GATHERED_SECONDS = 0.005
GATHERED = "gathered"
# Below this, one sample costs about the same whatever its size.
_SMALL_SAMPLE_BYTES = 1024


class serving:
    """Holds the model's `lock`, and its `writer` if the request `teaches`. A class, as that is faster."""

    __slots__ = ("_call", "_engine", "_instance", "_kind", "_name", "_size", "_slot", "_started", "_teaches")

    def __init__(
        self, engine: Engine, request: ModelRequest, call: Call, teaches: bool = False, kind: str = ""
    ) -> None:
        """Requests of one `kind`, by default their operation, cost about the same per byte."""
        self._engine, self._name, self._call, self._teaches = engine, request.model, call, teaches
        self._kind = kind or request.op
        self._size = max(call.size, _SMALL_SAMPLE_BYTES if hasattr(request, "x") else 1)

    def __enter__(self) -> tuple[Slot, Model, Pool]:
        engine, call = self._engine, self._call
        while True:
            slot = self._slot = engine.slot(self._name)
            self._get_ready(slot)
            if self._teaches:
                acquire(slot.writer, call)
            try:
                self._instance = engine.instance(slot, call)
                model, pool = self._instance.__enter__()
            except BaseException:
                if self._teaches:
                    slot.writer.release()
                raise
            # A prediction may go past a swap, and find that the name has moved while it waited.
            if slot.name == self._name:
                break
            self._let_go(None)
        call.slot = slot
        if slot.activity is None:
            slot.activity = Activity(slot.id, engine.alarms)
        self._started = engine.clock.elapsed()
        return slot, model, pool

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            if error is None:
                self._account(self._slot)
        except BaseException as later:
            error = later
            raise
        finally:
            self._let_go(error)

    def _let_go(self, error: BaseException | None) -> None:
        try:
            self._instance.__exit__(None, error, None)
        finally:
            if self._teaches:
                self._slot.writer.release()

    def _account(self, slot: Slot) -> None:
        engine = self._engine
        seconds = engine.clock.elapsed() - self._started
        if slot.model is not None and slot.model.outputs:
            cost, earlier = (seconds, self._size), slot.costs.get(self._kind)
            slot.costs[self._kind] = (*cost, *(earlier or cost)[:2])
        if self._teaches:
            slot.unsaved_work += seconds
        if self._teaches or (slot.pool is not None and slot.pool.changed):
            engine.residence.weigh(slot)
        else:
            engine.residence.touch(slot)

    def _get_ready(self, slot: Slot) -> None:
        engine, call, teaches = self._engine, self._call, self._teaches
        costs = slot.costs.get(self._kind)
        short = _GATHERED_SECONDS if self._kind == GATHERED else _SHORT_SECONDS
        # A first request may have to compile its kernels. One slow request may only have been interrupted.
        if costs is None or (
            costs[0] * max(1.0, self._size / costs[1]) > short
            and costs[2] * max(1.0, self._size / costs[3]) > short
        ):
            call.will_take_long()
        if teaches and engine.store.committer.failing:
            call.will_take_long()
            # A lesson that fails costs a reload, which would hold up predictions. So try the disk first.
            engine.store.commit(lambda _: None, call.size)
        if (record := slot.record).leader is not None and is_behind(engine, record):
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
