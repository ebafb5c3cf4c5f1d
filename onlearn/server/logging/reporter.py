"""What the daemon says at intervals: summaries and alarms to the log, and signs of life to systemd."""

from collections.abc import Callable
from functools import partial

import structlog

from onlearn._systemd import notify, watchdog_seconds
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import ModelHandle
from onlearn.server.callbacks import CallbackQueue
from onlearn.server.logging.rate_limiter import LogRateLimiter

log = structlog.get_logger()

_DISK_SECONDS = 5.0


class Reporter:
    def __init__(
        self, engine: Engine, callbacks: CallbackQueue, repeats: LogRateLimiter, period: Callable[[], float]
    ) -> None:
        self._engine = engine
        self._callbacks = callbacks
        self._repeats = repeats
        self._period = period
        self._watchdog = watchdog_seconds()
        self._summarised = engine.clock.elapsed()
        self._next_disk_check = self._next_sign_of_life = 0.0
        self._totals = (0, 0, 0, 0)

    def tick(self) -> None:
        """Call it several times a second."""
        engine = self._engine
        now = engine.clock.elapsed()
        if self._watchdog and now >= self._next_sign_of_life:
            self._next_sign_of_life = now + self._watchdog
            # From the serving thread, since that is the one whose life matters.
            self._callbacks.post(partial(notify, "WATCHDOG=1"))
        if now >= self._next_disk_check:
            self._next_disk_check = now + _DISK_SECONDS
            disk, path = engine.store.folder.disk, engine.store.folder.path
            engine.alarms.check_disk(disk.free_bytes(path), disk.total_bytes(path))
            engine.alarms.check_rules()
        if now >= self._summarised + self._period():
            self.summarise()

    def summarise(self) -> None:
        engine, counters = self._engine, self._engine.counters
        now = engine.clock.elapsed()
        seconds, self._summarised = now - self._summarised, now
        for handle in engine.cache.loaded():
            _summarise_model(handle, seconds)
        totals = (
            counters.requests,
            sum(list(counters.errors.values())),
            counters.learned,
            counters.predicted,
        )
        requests, refused, learned, predicted = (
            new - old for new, old in zip(totals, self._totals, strict=True)
        )
        self._totals = totals
        if requests or refused:
            log.info(
                "daemon_summary",
                seconds=round(seconds, 1),
                requests=requests,
                refused=refused,
                learned=learned,
                predicted=predicted,
                models_memory=engine.cache.used,
            )
        self._repeats.report()


def _summarise_model(handle: ModelHandle, seconds: float) -> None:
    figures, activity = handle.figures(), handle.activity
    if figures is None or activity is None:
        return
    learned, predicted, latency = activity.end_period()
    if learned or predicted:
        log.info(
            "model_summary",
            **figures,
            learned_per_second=round(learned / seconds, 3),
            predicted_per_second=round(predicted / seconds, 3),
            latency_p50=latency["p50"],
            latency_p99=latency["p99"],
        )
