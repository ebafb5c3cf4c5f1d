"""The alarms that are raised now. Each is logged when it goes up."""

from typing import Any

import structlog

from onlearn.engine.clock import DAY, Clock
from onlearn.engine.drift import Drift
from onlearn.store.catalog import Catalog

log = structlog.get_logger()

_LOW_DISK_SHARE, _LOW_DISK_BYTES = 0.1, 5 << 30
# A stream that drifts all the time is logged no more often than this.
_QUIET_SECONDS = 60.0


class Alarms:
    def __init__(self, catalog: Catalog, clock: Clock) -> None:
        self._catalog = catalog
        self._clock = clock
        # By model, or None for the daemon, and by name.
        self._raised: dict[tuple[int | None, str], dict[str, Any]] = {}

    def drift(self, model: int, drift: Drift, watch: str) -> None:
        earlier = self._raised.get((model, "drift_detected"))
        if (
            earlier is None
            or self._clock.now() - earlier["time"] >= _QUIET_SECONDS
            or drift.start - earlier["seq"] > 1000
        ):
            message = f"{watch} rose from {drift.before:.1%} to {drift.after:.1%} after seq {drift.start}"
            fields = {"watch": watch, "before": round(drift.before, 4), "after": round(drift.after, 4)}
            log.warning(
                "drift_detected", **self._raise(model, "drift_detected", message, drift.start), **fields
            )

    def labels_stopped(self, model: int, seq: int, predictions: int) -> None:
        message = f"no label has come in the last {predictions:,} predictions"
        log.warning(
            "labels_stopped", **self._raise(model, "labels_stopped", message, seq), predictions=predictions
        )

    def predictions_shifted(self, model: int, seq: int, share: float) -> None:
        message = f"{share:.0%} of the predictions have moved to other labels"
        fields = self._raise(model, "predictions_shifted", message, seq)
        log.warning("predictions_shifted", **fields, share=round(share, 3))

    def check_disk(self, free: int, size: int) -> None:
        low = min(_LOW_DISK_SHARE * size, _LOW_DISK_BYTES)
        if free >= 1.2 * low:
            self.clear(None, "disk_nearly_full")
        elif free < low and (None, "disk_nearly_full") not in self._raised:
            self._raise(None, "disk_nearly_full", f"only {free >> 20:,} MiB of the disk are free", None)
            log.warning("disk_nearly_full", free=free, size=size)

    def clear(self, model: int | None, *names: str) -> None:
        for name in names:
            if self._raised.pop((model, name), None) is not None:
                log.info("alarm_cleared", alarm=name, model=self._name(model))

    def raised(self, only: int | None = None) -> list[dict[str, Any]]:
        """Oldest first. A model's alarms lapse after a day, unless their cause is seen to go on."""
        alarms = []
        for (model, name), alarm in list(self._raised.items()):
            lapsed = name != "labels_stopped" and self._clock.now() - alarm["time"] > DAY
            if model is not None and (lapsed or self._name(model) is None):
                self._raised.pop((model, name), None)
            elif only in (None, model):
                alarms.append({"alarm": name, "model": self._name(model), **alarm})
        return sorted(alarms, key=lambda alarm: alarm["time"])

    def _raise(self, model: int | None, name: str, message: str, seq: int | None) -> dict[str, Any]:
        self._raised[model, name] = {"time": self._clock.now(), "seq": seq, "message": message}
        return {"model": self._name(model), "seq": seq}

    def _name(self, model: int | None) -> str | None:
        record = None if model is None else self._catalog.records.get(model)
        return record.name if record else None
