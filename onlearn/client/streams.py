"""Sends any number of samples to one model, in order.

One batch is in flight at a time, so a resend cannot overtake anything. When a stream fails, every sample
before the error's `index` has been dealt with, and none after it.
"""

import secrets
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, ClassVar

from onlearn.client.batches import (
    BATCH_SAMPLES,
    Entry,
    NamedRow,
    RequestBatch,
    Rows,
    Sample,
    Samples,
    TableRows,
    as_lesson,
    columns,
    single,
    to_entry,
)
from onlearn.client.encoding import encode
from onlearn.client.frames import SampleTable, is_table
from onlearn.client.plans import Plan
from onlearn.client.session import Reply
from onlearn.protocol.errors import Invalid, OnlearnError, TooLarge
from onlearn.protocol.limits import Limits

# A slow source does not have to fill a batch.
_MAX_AGE_SECONDS = 0.5
_FEEDBACK = ("model", "ids", "ys", "weights", "user", "source")
_SINGULAR = {
    "labels": "label",
    "values": "value",
    "scores": "scores",
    "actions": "action",
    "intervals": "interval",
    "anomalous": "anomalous",
}


class Stream(ABC):
    op: ClassVar[str]
    labelled: ClassVar[bool]

    def __init__(
        self, model: str, options: Mapping[str, Any], limits: Limits, batch_size: int | None
    ) -> None:
        self._request = {"op": self.op, "model": model, **options}
        self.model, self._limits, self._batch_size = model, limits, batch_size
        self._user = options.get("user")
        other = encode(self._request)
        self._new_batch = partial(RequestBatch, limits, batch_size or BATCH_SAMPLES, other)
        self._batch = self._new_batch()
        self._opened = 0.0
        self._ready: deque[Samples] = deque()
        self._added = 0
        self.done = 0
        # The samples in the latest request, which follow those that were done before it.
        self.sending = 0

    @abstractmethod
    def _to_sample(self, item: Any) -> Sample: ...

    @abstractmethod
    def _record(self, count: int, reply: Reply) -> None: ...

    def add(self, item: Any) -> bool:
        """Takes the next sample. True if a batch is now waiting for `send`."""
        try:
            entry = item if type(item) is Entry else to_entry(self._to_sample(item), self._user)
        except Invalid as error:
            error.details["index"] = self._added
            raise
        if not self._batch.add(entry):
            self._cut()
            self._batch.add(entry)
        self._added += 1
        if len(self._batch.entries) == 1:
            self._opened = time.monotonic()
        if self._batch.full or time.monotonic() - self._opened > _MAX_AGE_SECONDS:
            self._cut()
        return bool(self._ready)

    def add_rows(self, rows: Rows | TableRows) -> None:
        """Takes the next samples as a batch of their own, which is then waiting for `send`."""
        self._cut()
        self._ready.append(rows)
        self._added += len(rows)

    def batches(self, table: SampleTable) -> Iterator[TableRows]:
        """For `add_rows`."""
        if self.labelled and table.columns:
            self._request["columns"] = table.columns
        return table.batches(self._batch_size, self._limits)

    def check_columns(self, items: Any, label: Any, id: Any) -> None:
        if not is_table(items) and not (label is None and id is None):
            raise Invalid(
                "`label` and `id` are for a DataFrame or a sparse matrix; put them in each `Sample`"
            )
        if is_table(items) and self.labelled and label is None:
            raise Invalid("give the table's labels as `label`: a column's name, or one for each row")

    def send(self) -> Plan:
        """Sends the batches that wait when it begins. More may be added while it is carried out."""
        try:
            for _ in range(len(self._ready)):
                yield from self._send(self._ready.popleft())
        except BaseException:
            # Whatever follows a failure must not be sent by a later `flush`.
            self._ready.clear()
            self._batch = self._new_batch()
            raise
        self._opened = time.monotonic()
        return {}

    def flush(self) -> Plan:
        """Sends the unfinished batch too."""
        self._cut()
        return self.send()

    def name_columns(self, names: list[str]) -> None:
        """For a stream that teaches."""
        self._request["columns"] = names

    def _in_columns(self, sample: Sample) -> Sample:
        if type(x := sample.x) is NamedRow and self._request.setdefault("columns", x.columns) != x.columns:
            raise Invalid("its columns are not those that came first; read all the files with one `Schema`")
        return sample

    def _cut(self) -> None:
        if self._batch.entries:
            self._ready.append(self._batch.entries)
            self._batch = self._new_batch()

    def _fields(self, entries: Samples) -> dict[str, Any]:
        return self._request | columns(entries, self.labelled)

    def _send(self, entries: Samples) -> Plan:
        self.sending = len(entries)
        try:
            reply = yield self._fields(entries)
        except OnlearnError as error:
            if index := error.details.get("index"):
                yield from self._send(entries[:index])
            elif index is None and isinstance(error, Invalid | TooLarge) and len(entries) > 1:
                # Halving finds a fault that has no index, and the size for a daemon with lower limits.
                yield from self._send(entries[: len(entries) // 2])
                return (yield from self._send(entries[len(entries) // 2 :]))
            error.details["index"] = self.done
            raise
        self.done += len(entries)
        self._record(len(entries), reply)
        return reply


class LearnStream(Stream):
    op = "learn_many"
    labelled = True

    def __init__(
        self,
        model: str,
        user: str | None,
        limits: Limits,
        batch_size: int | None,
        on_batch: Callable[[int, Reply], object] | None = None,
        top: int | None = None,
        source: str | None = None,
        epochs: int = 1,
    ) -> None:
        """With a `source`, it undoes no correction that came from elsewhere."""
        options = {"user": user, "top": top, "source": source, "epochs": epochs}
        super().__init__(model, options, limits, batch_size)
        self._on_batch = on_batch
        self.totals: Reply = {"samples": 0, "duplicates": 0, "corrections": 0, "seq": None}

    def _to_sample(self, item: Any) -> Sample:
        return self._in_columns(as_lesson(item))

    def _fields(self, entries: Samples) -> dict[str, Any]:
        fields = super()._fields(entries)
        if not (isinstance(entries, list) and entries[0].is_by_id):
            return fields
        return {name: fields[name] for name in _FEEDBACK if name in fields} | {"op": "feedback_many"}

    def _record(self, count: int, reply: Reply) -> None:
        if "missing" in reply:
            self.totals.setdefault("missing", []).extend(reply["missing"])
        self.totals["samples"] += count - len(reply.get("missing", ()))
        self.totals["duplicates"] += reply.get("duplicates", 0)
        self.totals["corrections"] += reply.get("corrections", 0)
        if "outdated" in reply:
            self.totals["outdated"] = self.totals.get("outdated", 0) + reply["outdated"]
        self.totals["seq"] = reply.get("seq")
        if self._on_batch:
            self._on_batch(count, reply)


def new_source() -> str:
    """For one run of a file or a stream, which may then change its own mind but nobody else's."""
    return secrets.token_hex(8)


class PredictStream(Stream):
    op = "predict_many"
    labelled = False

    def __init__(
        self, model: str, options: Mapping[str, Any], limits: Limits, batch_size: int | None
    ) -> None:
        super().__init__(model, options, limits, batch_size)
        self._predictions: deque[Reply] = deque()

    def take(self) -> Iterator[Reply]:
        """The predictions that have arrived since the last call, one per sample."""
        while self._predictions:
            yield self._predictions.popleft()

    def _to_sample(self, item: Any) -> Sample:
        return item if isinstance(item, Sample) else Sample(item)

    def _record(self, count: int, reply: Reply) -> None:
        self._predictions += predictions(count, reply)


class ObserveStream(PredictStream):
    op = "observe_many"

    def __init__(
        self,
        model: str,
        options: Mapping[str, Any],
        limits: Limits,
        batch_size: int | None,
        answers: bool = True,
    ) -> None:
        """Without `answers`, there is nothing to `take`."""
        super().__init__(model, options, limits, batch_size)
        self._answers = answers
        self.totals: Reply = {"samples": 0, "duplicates": 0, "seq": None}

    def batches(self, table: SampleTable) -> Iterator[TableRows]:
        if table.columns:
            self.name_columns(table.columns)
        return super().batches(table)

    def _to_sample(self, item: Any) -> Sample:
        return self._in_columns(super()._to_sample(item))

    def _record(self, count: int, reply: Reply) -> None:
        self.totals["samples"] += count
        self.totals["duplicates"] += reply.get("duplicates", 0)
        self.totals["seq"] = reply.get("seq")
        if self._answers:
            super()._record(count, reply)


class ExplainStream(PredictStream):
    """Asks for one sample at a time, since only a single prediction comes with reasons."""

    op = "predict"

    def __init__(self, model: str, options: Mapping[str, Any], limits: Limits) -> None:
        super().__init__(model, {**options, "explain": True}, limits, 1)

    def add_rows(self, rows: Rows | TableRows) -> None:
        assert isinstance(rows, Rows)
        for sample in rows:
            self.add(sample)

    def _fields(self, entries: Samples) -> dict[str, Any]:
        assert isinstance(entries, list)
        return self._request | single(entries[0], labelled=False)

    def _record(self, count: int, reply: Reply) -> None:
        self._predictions.append(reply)


def predictions(count: int, reply: Reply) -> list[Reply]:
    """A batch's reply as one for each of its samples."""
    fields = {one: reply[many] for many, one in _SINGULAR.items() if many in reply}
    remarks = reply.get("remarks", {})
    return [
        {name: column[index] for name, column in remarks.items() if column[index] is not None}
        | {name: column[index] for name, column in fields.items()}
        for index in range(count)
    ]
