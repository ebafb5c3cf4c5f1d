"""The labels as one user sees them: the shared ones, and after those the ones that only that user taught."""

import numpy as np

from onlearn.engine.model.labels import Labels
from onlearn.engine.model.saved import require
from onlearn.protocol.requests import Label
from onlearn.protocol.texts import composed
from onlearn.store.targets import Array


class PrivateLabels(Labels):
    """`counts` are of this user's lessons. Only the user's own labels are indexed here."""

    def __init__(self, shared: Labels) -> None:
        super().__init__()
        self._shared = shared
        # The number of the first of the user's own.
        self.first_own = 0
        self._lay_out([])

    @property
    def own(self) -> list[Label]:
        return self.names[self.first_own :]

    @property
    def is_behind(self) -> bool:
        return self.first_own != len(self._shared)

    def number(self, label: object) -> int | None:
        # Shared labels of another kind may have come after the user's own.
        if (number := self._shared.number(label)) is None and isinstance(label, str | int):
            number = self._numbers.get(composed(label))
        return number if number is not None and type(self.names[number]) is type(label) else None

    def number_of_digest(self, label_digest: int) -> int:
        return self._by_digest.get(label_digest, self._shared.number_of_digest(label_digest))

    def catch_up(self, first_own: int, own: list[Label], counts: Array) -> Array:
        """From a time when there were only so many shared labels. Returns the new numbers of that time's."""
        require(0 <= first_own <= len(self._shared) and len(counts) == first_own + len(own), "labels")
        numbers = np.arange(len(counts))
        if first_own == len(self._shared):
            self._lay_out(own)
        else:
            self._lay_out([label for label in own if self._shared.number(label) is None])
            numbers[first_own:] = np.array(list(map(self.number, own)), np.int64)
        np.add.at(self.counts, numbers, counts)
        return numbers

    def _lay_out(self, own: list[Label]) -> None:
        shared = self._shared
        # In place, since the learner has this list too.
        self.names[:] = shared.names
        self.first_own, self.counts = len(shared), np.zeros(len(shared), np.int64)
        self.digests, self.twins, self.longest = shared.digests, {**shared.twins}, shared.longest
        self._numbers, self._by_digest, self.memory = {}, {}, 24 * len(shared)
        if own:
            self.extend(own)
