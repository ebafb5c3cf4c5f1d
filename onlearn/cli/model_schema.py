"""What a command needs to know about its model. The daemon is asked once, and only if need be."""

import struct
from collections.abc import Callable
from functools import cached_property
from typing import Any

from onlearn.client.sync import Client
from onlearn.io.labels import LABEL_TYPES, parse_label
from onlearn.protocol.errors import Forbidden

# What a row of a table becomes, by extractor.
_SHAPES: dict[str, type] = {"record": dict, "vector": list, "block_counts": list, "text": str}
_UNKNOWN: dict[str, Any] = {
    "extractor": {"name": None},
    "task": None,
    "labels": [],
    "learned": 0,
    "losses": None,
}
_RECENT = 200
_CODES = {"float32": "f", "float64": "d", "uint8": "B", "int32": "i", "int64": "q"}


class ModelSchema:
    def __init__(self, client: Client, model: str, first_label_type: str | None = None) -> None:
        self._client, self._model, self._first_label_type = client, model, first_label_type
        self._description: dict[str, Any] = {}
        # Hears the names of a table's columns, if the model has none yet.
        self.on_columns: Callable[[list[str]], None] = lambda _: None

    def look_up(self) -> dict[str, Any]:
        self._description = self._description or self._client.describe(self._model)
        return self._description

    def look_up_if_allowed(self) -> None:
        """A key that may only predict cannot ask, and can still send samples that need no knowledge of it."""
        try:
            self.look_up()
        except Forbidden:
            self._description = _UNKNOWN

    @property
    def extractor(self) -> dict[str, Any]:
        return dict(self.look_up()["extractor"])

    @cached_property
    def shape(self) -> type | None:
        extractor = self.extractor
        while extractor.get("parts"):
            part = extractor["parts"][0]
            extractor = {"name": part} if isinstance(part, str) else part
        return _SHAPES.get(extractor["name"])

    @property
    def labels(self) -> list[Any]:
        return [label for label, _ in self.look_up()["labels"]]

    @property
    def columns(self) -> list[str] | None:
        return self.look_up().get("columns")

    @cached_property
    def recent(self) -> list[Any]:
        """The `x` of its latest lessons, as far as we may see them."""
        if not self.look_up()["learned"]:
            return []
        try:
            after = max(self.look_up()["seq"] - _RECENT, 0)
            samples = self._client.history(self._model, after=after, limit=_RECENT)["samples"]
        except Forbidden:
            return []
        return [_listed(sample["x"]) for sample in samples if sample["x"] is not None]

    @property
    def width(self) -> int | None:
        """How many numbers its vectors have, if that is known."""
        return len(self.recent[-1]) if self.recent else None

    @cached_property
    def label_type(self) -> type:
        if self.look_up()["task"] == "regress":
            return float
        if labels := self.look_up()["labels"]:
            return type(labels[0][0])
        if self._first_label_type:
            return LABEL_TYPES[self._first_label_type]
        # Never a guess from the first label: a 1 may be followed by an A, and text can hold both.
        losses = self.look_up()["losses"]
        return type(losses[0][1]) if losses else str

    def label(self, text: str) -> Any:
        return parse_label(text, self.label_type)


def _listed(x: Any) -> Any:
    """Unpacks an array, which is not worth the import of numpy."""
    if not (isinstance(x, dict) and x.keys() == {"dtype", "shape", "data"} and isinstance(x["data"], bytes)):
        return x
    code = _CODES[x["dtype"]]
    return list(struct.unpack(f"<{len(x['data']) // struct.calcsize(code)}{code}", x["data"]))
