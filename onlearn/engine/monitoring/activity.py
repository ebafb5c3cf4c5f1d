"""How a model has been used since it was loaded, and the alarms that follow from that.

Predictions are not journalled, so none of this is part of the model or outlasts a restart.
"""

import math
from collections import Counter
from typing import Any

import numpy as np

from onlearn.engine.model.drift.detector import Detector, Drift
from onlearn.engine.monitoring.alarms import Alarms
from onlearn.engine.monitoring.counters import Latency
from onlearn.protocol.operations.stats import LatencyReport

# Corrections are counted per block of predictions, so that one person's burst of reports counts once.
_BLOCK = 10
# Before a batch of predictions, one batch of lessons counts for at most this many blocks.
_BURST = 3
# Labels have stopped after this many predictions and seconds, and so many times the longest earlier gap.
_SILENT_PREDICTIONS, _SILENT_SECONDS, _SILENT_GAPS = 1000, 600.0, 5
_USUAL_GAPS = 10
# The mix of predictions is compared a window at a time, with the mean of about that many earlier ones.
_WINDOW, _WINDOWS_KNOWN, _WINDOWS_KEPT = 1000, 3, 20
_SHIFTED_SHARE = 0.2


class Activity:
    def __init__(self, model: int, alarms: Alarms) -> None:
        self._model = model
        self._alarms = alarms
        self.learned = self.predicted = 0
        self.latency = Latency()
        self._summarised = (0, 0)
        self._gap = self._longest_gap = self._gaps = 0
        self._last_label = 0.0
        self._silent = False
        self._corrections: Detector | None = None
        self._corrected_after: int | None = None
        self._corrected = 0
        self._window: Counter[Any] = Counter()
        self._in_window = self._windows = 0
        self._mix: dict[Any, float] = {}

    def note_lessons(self, count: int, corrected_after: int | None, now: float) -> None:
        """`corrected_after` is the seq before them, if they count as corrections."""
        self.learned += count
        if self._gap:
            self._longest_gap = self._longest_gap if self._silent else max(self._gap, self._longest_gap)
            self._gap, self._gaps = 0, self._gaps + 1
        self._last_label = now
        if self._silent or self.learned == count:
            self._silent = False
            self._alarms.clear(self._model, "labels_stopped")
        if corrected_after is not None:
            self._corrected += min(count, _BURST)
            if self._corrected_after is None:
                self._corrected_after = corrected_after

    def note_predictions(
        self, count: int, labels: list[Any] | None, seq: int, watch: str, now: float
    ) -> None:
        blocks = (self.predicted + count) // _BLOCK - self.predicted // _BLOCK
        self.predicted += count
        self._gap += count
        if watch == "off":
            return
        if blocks and watch == "corrections":
            self._watch_corrections(blocks, seq)
        if (
            self._gap > max(_SILENT_PREDICTIONS, _SILENT_GAPS * self._longest_gap)
            and self._gaps >= _USUAL_GAPS
            and now - self._last_label > _SILENT_SECONDS
            and not self._silent
        ):
            self._silent = True
            self._alarms.labels_stopped(self._model, seq, self._gap)
        if labels and labels[0] is not None:
            if count == 1:
                self._window[labels[0]] += 1
            else:
                self._window.update(labels)
            self._in_window += count
            if self._in_window >= _WINDOW:
                self._compare_window(seq)

    def end_period(self) -> tuple[int, int, LatencyReport]:
        """The samples learned and predicted since the last call, and their requests' times."""
        (learned, predicted), self._summarised = self._summarised, (self.learned, self.predicted)
        latency, self.latency = self.latency, Latency()
        return self._summarised[0] - learned, self._summarised[1] - predicted, latency.report()

    def _watch_corrections(self, blocks: int, seq: int) -> None:
        self._corrections = self._corrections or Detector()
        misses, positions = np.zeros(blocks), np.full(blocks, seq + 1)
        if self._corrected_after is not None:
            corrected = min(self._corrected, blocks)
            spread = np.arange(corrected) * blocks // corrected
            misses[spread], positions[spread] = 1, self._corrected_after + 1
            self._corrected_after, self._corrected = None, 0
        if found := self._corrections.watch(misses, positions):
            before, after = (
                1 - max(1 - rate, 0.0) ** (1 / _BLOCK) for rate in (found.before, min(found.after, 0.99))
            )
            self._alarms.drift(self._model, Drift(found.start, before, after), "corrections")

    def _compare_window(self, seq: int) -> None:
        shares = {label: count / self._in_window for label, count in self._window.items()}
        labels = shares.keys() | self._mix.keys()
        moved = sum(abs(shares.get(label, 0) - self._mix.get(label, 0)) for label in labels) / 2
        # Among many labels, chance alone moves much.
        chance = sum(math.sqrt(share / self._in_window) for share in self._mix.values()) * 0.6
        if self._windows >= _WINDOWS_KNOWN and moved > _SHIFTED_SHARE + chance:
            self._alarms.predictions_shifted(self._model, seq, moved)
            self._windows = 0
        self._windows = min(self._windows + 1, _WINDOWS_KEPT)
        step = 1 / self._windows
        mix = {label: self._mix.get(label, 0) * (1 - step) + shares.get(label, 0) * step for label in labels}
        self._mix = {label: share for label, share in mix.items() if share > 1e-6}
        self._window, self._in_window = Counter(), 0
