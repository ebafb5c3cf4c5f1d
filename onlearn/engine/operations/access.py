"""How the operations on samples get their model, and when they must leave the serving thread."""

from onlearn.engine.history.follow import catch_up, is_behind
from onlearn.engine.model.model import Model
from onlearn.engine.monitoring.activity import Activity
from onlearn.engine.runtime.context import RequestContext
from onlearn.engine.runtime.engine import Engine, acquire
from onlearn.engine.runtime.handle import ModelHandle
from onlearn.engine.runtime.held_samples import HeldSamples
from onlearn.protocol.requests import ModelRequest

# What a request may be expected to take on the serving thread.
_SHORT_SECONDS = 0.002


# Gathered lessons are mostly Python, so on a worker they would only fight the serving thread for the GIL.
_GATHERED_SECONDS = 0.005


GATHERED = "gathered"


# Below this, one sample costs about the same whatever its size.
_SMALL_SAMPLE_BYTES = 1024


class serving:
    """Holds the model's `lock`, and its `writer` if the request `teaches`. A class, as that is faster."""

    __slots__ = (
        "_context",
        "_engine",
        "_handle",
        "_instance",
        "_kind",
        "_name",
        "_size",
        "_started",
        "_teaches",
    )

    def __init__(
        self,
        engine: Engine,
        request: ModelRequest,
        context: RequestContext,
        teaches: bool = False,
        kind: str = "",
    ) -> None:
        """Requests of one `kind`, by default their operation, cost about the same per byte."""
        self._engine, self._name, self._context, self._teaches = engine, request.model, context, teaches
        self._kind = kind or request.op
        self._size = max(context.size, _SMALL_SAMPLE_BYTES if hasattr(request, "x") else 1)

    def __enter__(self) -> tuple[ModelHandle, Model, HeldSamples]:
        engine, context = self._engine, self._context
        while True:
            handle = self._handle = engine.handle(self._name)
            self._get_ready(handle)
            if self._teaches:
                acquire(handle.writer, context)
            try:
                self._instance = engine.instance(handle, context)
                model, pool = self._instance.__enter__()
            except BaseException:
                if self._teaches:
                    handle.writer.release()
                raise
            # A prediction may go past a swap, and find that the name has moved while it waited.
            if handle.name == self._name:
                break
            self._let_go(None)
        context.handle = handle
        if handle.activity is None:
            handle.activity = Activity(handle.id, engine.alarms)
        self._started = engine.clock.elapsed()
        return handle, model, pool

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            if error is None:
                self._account(self._handle)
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
                self._handle.writer.release()

    def _account(self, handle: ModelHandle) -> None:
        engine = self._engine
        seconds = engine.clock.elapsed() - self._started
        if handle.model is not None and handle.model.outputs:
            cost, earlier = (seconds, self._size), handle.costs.get(self._kind)
            handle.costs[self._kind] = (*cost, *(earlier or cost)[:2])
        if self._teaches:
            handle.unsaved_work += seconds
        if self._teaches or (handle.pool is not None and handle.pool.changed):
            engine.cache.update_size(handle)
        else:
            engine.cache.touch(handle)

    def _get_ready(self, handle: ModelHandle) -> None:
        engine, context, teaches = self._engine, self._context, self._teaches
        costs = handle.costs.get(self._kind)
        short = _GATHERED_SECONDS if self._kind == GATHERED else _SHORT_SECONDS
        # A first request may have to compile its kernels. One slow request may only have been interrupted.
        if costs is None or (
            costs[0] * max(1.0, self._size / costs[1]) > short
            and costs[2] * max(1.0, self._size / costs[3]) > short
        ):
            context.require_worker()
        if teaches and engine.store.committer.failing:
            context.require_worker()
            # A lesson that fails costs a reload, which would hold up predictions. So try the disk first.
            engine.store.commit(lambda _: None, context.size)
        if (record := handle.record).leader is not None and is_behind(engine, record):
            context.require_worker()
            # Whoever has the writer may keep it for long, and a prediction does not wait for that.
            if handle.writer.acquire(blocking=teaches):
                try:
                    catch_up(engine, handle)
                finally:
                    handle.writer.release()
