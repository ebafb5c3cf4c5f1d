"""The alarms that are raised now. Each is logged when it goes up, and a model's are stored with it."""

import threading
from functools import partial
from typing import Any

import structlog

from onlearn.engine.clock import DAY, Clock
from onlearn.engine.model.drift.detector import Drift
from onlearn.engine.model.drift.inputs import InputChange
from onlearn.engine.model.drift.watch import Findings
from onlearn.engine.monitoring.outdated import way_to_present_rules
from onlearn.protocol.alarms import MODEL_ALARMS
from onlearn.protocol.operations.stats import AlarmEntry
from onlearn.sdk.registry import Registry
from onlearn.store.committer import Change
from onlearn.store.records import Alarm, ModelRecord
from onlearn.store.store import Store
from onlearn.store.transaction import Transaction

log = structlog.get_logger()

_LOW_DISK_SHARE, _LOW_DISK_BYTES = 0.1, 5 << 30
# A stream that drifts all the time is logged no more often than this.
_QUIET_SECONDS = 60.0
_LASTING = ("labels_stopped", "undertrained", "rules_outdated")


class Alarms:
    def __init__(self, store: Store, registry: Registry, clock: Clock) -> None:
        self._store, self._registry = store, registry
        self._clock = clock
        # By model, or None for the daemon, and by name.
        self._raised: dict[tuple[int | None, str], Alarm] = {
            (record.id, alarm.name): alarm
            for record in store.catalog.records.values()
            for alarm in record.alarms
        }
        self._saving = threading.Lock()

    def report(self, model: int, findings: Findings, watch: str) -> None:
        if findings.inputs and watch != "off":
            self._inputs_changed(model, findings.inputs)
        if watch != "errors":
            return
        if findings.errors:
            self.drift(model, findings.errors, watch)
        if lost := findings.rare_label_lost:
            words = f"the share of rare labels that it misses rose from {lost.before:.1%} to at least"
            if fields := self._changed(model, "rare_label_lost", words, lost):
                log.warning("rare_label_lost", **fields)
        if rate := findings.rare_label_rate:
            words = f"the rare label's share of the lessons went from {rate.before:.2%} to"
            if fields := self._changed(model, "label_rate_changed", words, rate):
                log.warning("label_rate_changed", **fields)

    def drift(self, model: int, drift: Drift, watch: str) -> None:
        words = f"{watch} rose from {drift.before:.1%} to at least"
        if fields := self._changed(model, "drift_detected", words, drift):
            log.warning("drift_detected", **fields, watch=watch)

    def _changed(self, model: int, name: str, words: str, change: Drift) -> dict[str, Any] | None:
        """What to log, unless the alarm has only just gone up."""
        earlier = self._raised.get((model, name))
        if (
            earlier is not None
            and abs(self._clock.now() - earlier.time) < _QUIET_SECONDS
            and change.start - (earlier.seq or 0) <= 1000
        ):
            return None
        raised = self._raise(
            model, name, f"{words} {change.after:.1%} after seq {change.start}", change.start
        )
        return {**raised, "before": round(change.before, 4), "after": round(change.after, 4)}

    def _inputs_changed(self, model: int, change: InputChange) -> None:
        """The fields' names are part of the samples, so they stay out of the log."""
        counts = {kind: list(change.fields.values()).count(kind) for kind in ("missing", "new", "retyped")}
        found = ", ".join(f"{count} {kind}" for kind, count in counts.items() if count)
        message = f"the lessons' fields changed after seq {change.start}: {found}; `describe` names them"
        log.warning("inputs_changed", **self._raise(model, "inputs_changed", message, change.start), **counts)

    def labels_stopped(self, model: int, seq: int, predictions: int) -> None:
        message = f"no label has come in the last {predictions:,} predictions"
        log.warning(
            "labels_stopped", **self._raise(model, "labels_stopped", message, seq), predictions=predictions
        )

    def undertrained(self, record: ModelRecord, seq: int, lacks: str | None) -> None:
        """`lacks` is what the learner must still be taught, or None once it is of use."""
        earlier = self._raised.get((record.id, "undertrained"))
        if lacks is None or record.options.watch == "off":
            if earlier:
                self.clear(record.id, "undertrained")
        elif earlier is None:
            log.warning("undertrained", **self._raise(record.id, "undertrained", lacks, seq))
        elif earlier.message != lacks:
            self._raised[record.id, "undertrained"] = Alarm("undertrained", earlier.time, earlier.seq, lacks)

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

    def check_rules(self, only: int | None = None) -> None:
        """This alarm follows from a model's record, so it is not stored."""
        records = self._store.catalog.records
        for record in list(records.values()) if only is None else filter(None, [records.get(only)]):
            key = record.id, "rules_outdated"
            cure = None if record.options.watch == "off" else way_to_present_rules(self._registry, record)
            if cure is None:
                self._raised.pop(key, None)
            elif (earlier := self._raised.get(key)) is None or earlier.message != cure:
                self._raised[key] = Alarm("rules_outdated", self._clock.now(), None, cure)
                log.warning("rules_outdated", model=record.name, cause=cure)

    def clear(self, model: int | None, *names: str) -> None:
        for name in names:
            if self._raised.pop((model, name), None) is not None:
                self._save(model)
                log.info("alarm_cleared", alarm=name, model=self._name(model))

    def raised(self, only: int | None = None) -> list[AlarmEntry]:
        """Oldest first. A model's alarms lapse after a day, unless their cause is seen to go on."""
        self.check_rules(only)
        alarms, now = list[AlarmEntry](), self._clock.earliest()
        for (model, name), alarm in list(self._raised.items()):
            lapsed = name not in _LASTING and now - alarm.time > DAY
            if model is not None and (lapsed or self._name(model) is None):
                self._raised.pop((model, name), None)
                self._save(model)
            elif only in (None, model):
                alarms.append(
                    AlarmEntry(
                        alarm=name,
                        model=self._name(model),
                        time=alarm.time,
                        seq=alarm.seq,
                        message=alarm.message,
                    )
                )
        return sorted(alarms, key=lambda alarm: alarm["time"])

    def _raise(self, model: int | None, name: str, message: str, seq: int | None) -> dict[str, Any]:
        self._raised[model, name] = Alarm(name, self._clock.now(), seq, message)
        self._save(model)
        return {"model": self._name(model), "seq": seq}

    def _save(self, model: int | None) -> None:
        """Nobody waits for it. Commits keep their order, so it is on disk before any later change."""
        if model is not None:
            with self._saving:
                alarms = tuple(filter(None, (self._raised.get((model, name)) for name in MODEL_ALARMS)))
                self._store.committer.submit(
                    Change(partial(Transaction.set_alarms, model=model, alarms=alarms))
                )

    def _name(self, model: int | None) -> str | None:
        record = None if model is None else self._store.catalog.records.get(model)
        return record.name if record else None
