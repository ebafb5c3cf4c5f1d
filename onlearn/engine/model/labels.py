"""A model's labels. Learners see each as the number of its first appearance."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from onlearn.engine.model.digests import digest
from onlearn.engine.model.saved import require, saved_array
from onlearn.protocol.errors import Invalid
from onlearn.protocol.requests import Label
from onlearn.sdk import State
from onlearn.store.targets import Array

KINDS: dict[type, str] = {str: "text", int: "integers", bool: "booleans"}
_RETIRED = "\0"


def longest(labels: Iterable[Label]) -> int:
    """In bytes."""
    return max((len(label.encode(errors="replace")) for label in labels if type(label) is str), default=0)


class Labels:
    def __init__(self) -> None:
        self.names: list[Label] = []
        self.counts = np.zeros(0, np.int64)
        # One longer than the labels, so that the number -1, for no label, finds 0.
        self.digests = np.zeros(1, np.int64)
        self._numbers: dict[Label, int] = {}
        self._by_digest: dict[int, int] = {}
        self.memory = self.longest = 0

    def __len__(self) -> int:
        return len(self.names)

    def number(self, label: object) -> int | None:
        # As keys, True, 1 and 1.0 are the same.
        if self.names and isinstance(label, str | int) and type(label) is type(self.names[0]):
            return self._numbers.get(label)
        return None

    def number_of_digest(self, label_digest: int) -> int:
        return self._by_digest.get(label_digest, -1)

    def name(self, number: int) -> Label | None:
        return self.names[number] if number >= 0 else None

    def names_at(self, numbers: Array) -> list[Label | None]:
        if len(numbers) < len(self.names):
            return [self.name(number) for number in numbers.tolist()]
        names: list[Label | None] = np.array([*self.names, None], object)[numbers].tolist()
        return names

    def check_kind(self, labels: Iterable[object], field: str, **details: Any) -> None:
        if self.names and any(type(label) is not type(self.names[0]) for label in labels):
            kind = KINDS[type(self.names[0])]
            raise Invalid(
                f"this model's labels are {kind}, like its first one; send {kind} in `{field}`", **details
            )

    def extend(self, labels: list[Label]) -> None:
        digests = [digest("label", label) for label in labels]
        for label, label_digest in zip(labels, digests, strict=True):
            self._numbers[label] = self._by_digest[label_digest] = len(self.names)
            self.names.append(label)
            self.memory += 300 + len(str(label))
        self.longest = max(self.longest, longest(labels))
        self.counts = np.append(self.counts, np.zeros(len(labels), np.int64))
        self.digests = np.append(self.digests[:-1], np.array([*digests, 0], np.int64))

    def retire(self, numbers: list[int]) -> None:
        """Erases the names of a forgotten user's own labels. Their numbers stay taken."""
        for number in numbers:
            self.counts[number] = 0
            if type(name := self.names[number]) is str:
                blank = f"{_RETIRED}{number}"
                while blank in self._numbers:
                    blank += _RETIRED
                del self._numbers[name], self._by_digest[int(self.digests[number])]
                self.names[number], self.digests[number] = blank, digest("label", blank)
                self._numbers[blank] = self._by_digest[digest("label", blank)] = number

    def in_use(self) -> list[int]:
        counted = enumerate(zip(self.names, self.counts.tolist(), strict=True))
        return [number for number, (name, count) in counted if count or not str(name).startswith(_RETIRED)]

    def state(self) -> State:
        return {"names": self.names, "counts": self.counts}

    def restore(self, state: Any) -> None:
        counts = saved_array(state, "counts", np.int64, None)
        names = state.get("names")
        require(isinstance(names, list) and len(names) == len(counts), "labels")
        require(all(type(name) in KINDS and type(name) is type(names[0]) for name in names), "labels")
        require(all(-(2**63) <= name < 2**64 for name in names if type(name) is int), "labels")
        require(
            all(name.encode(errors="replace").decode() == name for name in names if type(name) is str),
            "labels",
        )
        require((counts >= 0).all() and len(set(names)) == len(names), "labels")
        self.extend(names)
        self.counts = counts
