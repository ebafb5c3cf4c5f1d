"""A model's labels. Learners see each as the number of its first appearance."""

import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np

from onlearn.engine.model.digests import digest
from onlearn.engine.model.saved import require, saved_array
from onlearn.protocol.errors import Invalid
from onlearn.protocol.requests import Label
from onlearn.protocol.texts import composed
from onlearn.sdk import Floats, State
from onlearn.store.targets import Array

KINDS: dict[type, str] = {str: "text", int: "integers", bool: "booleans"}
_RETIRED = "\0"


def longest(labels: Iterable[Label]) -> int:
    """In bytes."""
    return max((len(label.encode(errors="replace")) for label in labels if type(label) is str), default=0)


def is_label(name: object) -> bool:
    """Whether a request could have brought it."""
    if type(name) is str:
        return name.encode(errors="replace").decode() == name
    return type(name) is bool or (type(name) is int and -(2**63) <= name < 2**64)


class Labels:
    def __init__(self) -> None:
        self.names: list[Label] = []
        self.counts = np.zeros(0, np.int64)
        # One longer than the labels, so that the number -1, for no label, finds 0.
        self.digests = np.zeros(1, np.int64)
        self._numbers: dict[Label, int] = {}
        self._by_digest: dict[int, int] = {}
        self.memory = self.longest = 0
        # The first release took two spellings of a label for two labels. A learner cannot join them, so the
        # second stays without a name, as a twin whose scores go to the first.
        self.twins: dict[int, int] = {}
        # Whether `restore` has just found such a pair.
        self.has_new_twins = False

    def __len__(self) -> int:
        return len(self.names)

    def number(self, label: object) -> int | None:
        # As keys, True, 1 and 1.0 are the same.
        if self.names and isinstance(label, str | int) and type(label) is type(self.names[0]):
            return self._numbers.get(composed(label))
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
        digests = []
        for number, label in enumerate(map(composed, labels), len(self.names)):
            if label in self._numbers:
                self.twins[number], label = self._numbers[label], self._blank(number)
            self.names.append(label)
            digests.append(self._index(label, number))
            self.memory += 300 + len(str(label))
        self.longest = max(self.longest, longest(labels))
        self.counts = np.append(self.counts, np.zeros(len(labels), np.int64))
        self.digests = np.append(self.digests[:-1], np.array([*digests, 0], np.int64))

    def retire(self, numbers: list[int]) -> None:
        """Erases the names of a forgotten user's own labels. Their numbers stay taken."""
        self.twins = {twin: first for twin, first in self.twins.items() if twin not in numbers}
        for number in numbers:
            count, self.counts[number] = self.counts[number], 0
            if type(name := self.names[number]) is str:
                self._rename(number, self._blank(number))
            # Others have taught it under its other spellings.
            if twins := [twin for twin, first in self.twins.items() if first == number]:
                self._rename(heir := twins[0], name)
                self.twins |= dict.fromkeys(twins, heir)
                self.counts[heir] = count
                del self.twins[heir]

    def merged(self, scores: Floats) -> Floats:
        """With the twins' probabilities given to their labels."""
        if self.twins:
            scores = scores.copy()
            for twin, first in self.twins.items():
                scores[:, first] += scores[:, twin]
                scores[:, twin] = 0
        return scores

    def without_twins(self, visible: Array | None) -> Array | None:
        """Of the labels' numbers, where None is all. Whoever sees a twin sees its label."""
        if not self.twins:
            return visible
        numbers = range(len(self)) if visible is None else visible.tolist()
        return np.unique(np.array([self.twins.get(number, number) for number in numbers], np.int64))

    def in_use(self) -> list[int]:
        counted = enumerate(zip(self.names, self.counts.tolist(), strict=True))
        return [number for number, (name, count) in counted if count or not str(name).startswith(_RETIRED)]

    def state(self) -> State:
        twins = {"twins": np.array(list(self.twins.items()), np.int64)} if self.twins else {}
        return {"names": self.names, "counts": self.counts, **twins}

    def restore(self, state: Any) -> None:
        counts = saved_array(state, "counts", np.int64, None)
        names = state.get("names")
        require(isinstance(names, list) and len(names) == len(counts), "labels")
        require(all(is_label(name) and type(name) is type(names[0]) for name in names), "labels")
        require((counts >= 0).all() and len(set(names)) == len(names), "labels")
        self.extend(names)
        self.counts, self.has_new_twins = counts.copy(), bool(self.twins)
        for twin, first in self.twins.items():
            self.counts[first] += counts[twin]
            self.counts[twin] = 0
        if "twins" in state:
            twins = saved_array(state, "twins", np.int64, None, 2)
            require(((twins >= 0) & (twins < len(names))).all(), "labels")
            self.twins |= dict(twins.tolist())
            require(self.twins.keys().isdisjoint(self.twins.values()), "labels")

    def _blank(self, number: int) -> str:
        blank = f"{_RETIRED}{number}"
        while blank in self._numbers:
            blank += _RETIRED
        return blank

    def _index(self, label: Label, number: int) -> int:
        """Returns its digest."""
        digests = _digests(label)
        self._numbers[label] = number
        self._by_digest |= dict.fromkeys(digests, number)
        return digests[0]

    def _rename(self, number: int, name: Label) -> None:
        del self._numbers[self.names[number]]
        for each in _digests(self.names[number]):
            del self._by_digest[each]
        self.names[number], self.digests[number] = name, self._index(name, number)


def _digests(label: Label) -> list[int]:
    """Its own first. A prediction that the first release stored may have that of its decomposed spelling."""
    other = unicodedata.normalize("NFD", label) if type(label) is str else label
    return [digest("label", each) for each in dict.fromkeys([label, other])]
