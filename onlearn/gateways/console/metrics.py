"""The daemon's `stats` in Prometheus's text format."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from onlearn.gateways.console.replies import STATUSES
from onlearn.protocol.alarms import ALARMS

# There may be 100,000 models, and each name in a label makes new series.
MOST_MODELS = 50

# The name after `onlearn_`, the place in `stats`, and the meaning. Names that end in `_total` are counters.
_OF_DAEMON = [
    ("uptime_seconds", "uptime", "Time since the daemon started."),
    ("learned_total", "learned", "Samples learned."),
    ("predicted_total", "predicted", "Samples predicted."),
    ("queue_requests", "queue.requests", "Requests that wait for their turn."),
    ("queue_bytes", "queue.bytes", "The size of the requests that wait."),
    ("memory_resident_bytes", "memory.resident", "The daemon's resident memory."),
    ("memory_models_bytes", "memory.models", "Memory that models take."),
    ("memory_budget_bytes", "memory.budget", "Memory that models may take."),
    ("disk_used_bytes", "disk.used", "Disk space that models take."),
    ("disk_free_bytes", "disk.free", "Free space on the data folder's file system."),
    ("disk_size_bytes", "disk.size", "The size of the data folder's file system."),
    ("disk_budget_bytes", "disk.budget", "Disk space that models may take, if that is limited."),
    ("disk_failing", "disk.failing", "1 while changes cannot be written."),
    ("models", "models.total", "Models that exist."),
    ("models_loaded", "models.loaded", "Models in memory."),
    ("models_unavailable", "models.unavailable", "Models that are out of service."),
]
_OF_MODEL = [
    ("model_learned_total", "learned", "Samples learned since the model was loaded."),
    ("model_predicted_total", "predicted", "Samples predicted since the model was loaded."),
    ("model_seq", "seq", "The model's count of changes."),
    ("model_held_samples", "held", "Samples that wait for a label."),
    ("model_recent_accuracy", "recent_accuracy", "The share of recent lessons that were predicted right."),
    ("model_majority_accuracy", "majority_accuracy", "The accuracy of always saying the commonest label."),
    ("model_no_change_accuracy", "no_change_accuracy", "The accuracy of repeating the previous label."),
    ("model_recent_mae", "recent_mae", "The mean absolute error on recent lessons, in regression."),
    ("model_recent_cer", "recent_cer", "The character error rate on recent lessons, in transcription."),
    ("model_recent_wer", "recent_wer", "The word error rate on recent lessons, in transcription."),
    ("model_recent_auc", "recent_auc", "The area under the ROC curve on recent lessons, with two labels."),
    (
        "model_recent_rare_rate",
        "recent_rare_rate",
        "The share of recent lessons with the rarer of two labels.",
    ),
    ("model_recent_flagged_rate", "recent_flagged_rate", "The share of them that were predicted to have it."),
    ("model_changed_fields", "changed_fields", "The fields in the last change of the lessons' inputs."),
]


def exposition(stats: dict[str, Any] | None, names_models: bool) -> bytes:
    """`stats` is None when the daemon does not answer."""
    return generate_latest(_Reading(stats, names_models))


class _Reading(Collector):
    def __init__(self, stats: dict[str, Any] | None, names_models: bool) -> None:
        self._stats, self._names_models = stats, names_models

    def collect(self) -> Iterator[Metric]:
        stats = self._stats
        yield _family("up", "1 if the daemon answers the console.", (), {(): stats is not None})
        if stats is None:
            return
        yield _family("build_info", "The daemon's version.", ("version",), {(stats["version"],): 1})
        for name, place, meaning in _OF_DAEMON:
            group, _, field = place.rpartition(".")
            yield _family(name, meaning, (), {(): (stats[group] if group else stats)[field]})
        yield from _requests(stats)
        counts = dict.fromkeys(ALARMS, 0) | Counter(alarm["alarm"] for alarm in stats["alarms"])
        yield _family("alarms", "Alarms now raised.", ("alarm",), {(name,): n for name, n in counts.items()})
        if not self._names_models:
            return
        yield from _model_alarms(stats["alarms"])
        active = stats["active"][:MOST_MODELS]
        for name, field, meaning in _OF_MODEL:
            yield _family(name, meaning, ("model",), {(each["model"],): each.get(field) for each in active})


def _requests(stats: dict[str, Any]) -> Iterator[Metric]:
    requests = {(op,): count for op, count in stats["requests"].items()}
    yield _family("requests_total", "Requests, by operation.", ("op",), requests)
    # From zero, or `increase` would miss each code's first error.
    errors = {(code,): 0 for code in STATUSES if code != "unreachable"}
    errors |= {(code,): count for code, count in stats["errors"].items()}
    yield _family("errors_total", "Refused requests, by error code.", ("code",), errors)
    latency = HistogramMetricFamily(
        "onlearn_request_seconds", "Time from a request's arrival to its reply.", labels=["op"]
    )
    for op, times in stats["latency"].items():
        buckets = {floatToGoString(bound): count for bound, count in times["buckets"]}  # type: ignore[no-untyped-call]
        latency.add_metric([op], list((buckets | {"+Inf": times["count"]}).items()), times["seconds"])
    yield latency


def _model_alarms(alarms: list[dict[str, Any]]) -> Iterator[Metric]:
    raised: dict[tuple[str, ...], float | None] = {}
    seqs: dict[tuple[str, ...], float | None] = {}
    for name in ALARMS:
        of_models = [alarm for alarm in alarms if alarm["alarm"] == name and alarm["model"] is not None]
        for alarm in sorted(of_models, key=lambda alarm: alarm["time"])[-MOST_MODELS:]:
            raised[name, alarm["model"]] = 1
            if name == "drift_detected":
                seqs[(alarm["model"],)] = alarm["seq"]
    yield _family("model_alarm", "1 for each alarm that a model has raised.", ("alarm", "model"), raised)
    yield _family("model_drift_seq", "The seq near which a drifting model's error changed.", ("model",), seqs)


def _family(name: str, meaning: str, labels: tuple[str, ...], values: dict[Any, Any]) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"onlearn_{name}", meaning, labels=labels)
    for labelled, value in values.items():
        if value is not None:
            family.add_metric(labelled, float(value))
    return family
