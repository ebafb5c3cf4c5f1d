"""What a command needs to know about its model. The daemon is asked at most once, and only if need be."""

from functools import cached_property
from typing import Any

from onlearn.cli.labels import LABEL_TYPES, parse_label
from onlearn.client.blocking import Client


class Target:
    def __init__(self, client: Client, model: str, first_label_type: str | None = None) -> None:
        self._client, self._model, self._first_label_type = client, model, first_label_type
        self._description: dict[str, Any] = {}

    def look_up(self) -> dict[str, Any]:
        self._description = self._description or self._client.describe(self._model)
        return self._description

    @property
    def extractor(self) -> dict[str, Any]:
        return dict(self.look_up()["extractor"])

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
