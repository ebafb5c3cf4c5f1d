"""A learner that keeps the latest samples, and works out all else from them."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

from onlearn.sdk import Context, Kept, Learner, Records, Shelf, State, Tokens, Vectors

_MOST_NUMBERS = 4 << 20


class WindowLearner(Learner):
    """Its settings have a `capacity`. A review is due once the shelf has grown by `GROWTH` times its size."""

    FIRST_FIT = 32
    GROWTH: ClassVar[float]
    takes = (Vectors, Records, Tokens)

    def __init__(self, settings: Any, context: Context) -> None:
        super().__init__(settings, context)
        self.shelf = Shelf()

    @abstractmethod
    def review(self) -> None:
        """Settles the shelf."""

    @property
    def room(self) -> int:
        return int(min(self.settings.capacity, max(_MOST_NUMBERS // max(self.width, 1), 2 * self.FIRST_FIT)))

    def grow(self, labels: int) -> None:
        """Its one column of scores is the answer."""

    @property
    def due(self) -> int:
        """The fresh samples that bring a review."""
        return max(int(len(self.shelf.settled) * self.GROWTH), self.FIRST_FIT)

    def shelve(self, features: Any) -> Iterator[tuple[slice, Kept]]:
        """The samples in runs between reviews. Each is on the shelf once the next is asked for."""
        start = 0
        while start < len(features):
            run = slice(start, min(start + max(self.due - self.shelf.fresh, 1), len(features)))
            yield run, (kept := Kept.of(features[run]))
            self.shelf.add(kept)
            if self.shelf.fresh >= self.due:
                self.review()
            start = run.stop

    def restore(self, state: State, labels: int) -> None:
        self.shelf.restore(state.get("shelf"), self.context.kind, self.width, 2 * self.settings.capacity)

    def memory(self, labels: int, features: Any = None) -> int:
        coming = 0 if features is None else Kept.foresee(features) * min(2 * self.room / len(features), 1)
        return int(2 * (self.shelf.nbytes + coming) + 64 * self.settings.capacity)
