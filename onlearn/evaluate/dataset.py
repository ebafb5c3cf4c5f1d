"""The samples of an evaluation: on disk, with only their labels in memory."""

import math
from array import array
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onlearn._text import option
from onlearn.client.batches import Sample
from onlearn.io.files import Item
from onlearn.io.spool import Spool
from onlearn.protocol.errors import Invalid
from onlearn.protocol.limits import Limits
from onlearn.protocol.texts import composed

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]


class Dataset:
    """`ys` holds values, or labels by their place in `labels`, or the lengths of `texts`."""

    def __init__(self, spool: Spool, task: str) -> None:
        self.spool, self.regresses, self.transcribes = spool, task == "regress", task == "transcribe"
        self.texts: list[str] = []
        self.numbers: dict[Any, int] = {}
        self._ys = array("d")
        # While every sample is a point in a plane: the coordinates, and a record's names for them.
        self._points: array[float] | None = array("d")
        self.axes: list[str] = []

    def __len__(self) -> int:
        return len(self._ys)

    @property
    def labels(self) -> list[Any]:
        return list(self.numbers)

    @property
    def ys(self) -> Floats:
        return np.array(self._ys)

    @property
    def points(self) -> Floats | None:
        return None if self._points is None else np.array(self._points).reshape(-1, 2)

    @property
    def positive(self) -> int | None:
        """Of two labels, the larger, or of two texts the rarer, as in a model's metrics."""
        if len(labels := self.labels) != 2:
            return None
        return int(self.ys.mean() <= 0.5) if isinstance(labels[0], str) else labels.index(max(labels))

    def extend(self, samples: Iterable[tuple[Item, Sample]]) -> None:
        for item, sample in samples:
            if sample.x is None:
                raise Invalid(
                    f"{item.place()}: there is only an id and a label, and no sample to evaluate on"
                )
            read = self._value if self.regresses else self._length if self.transcribes else self._number
            self._ys.append(read(item, sample.y))
            # With its id, a sample would be held when it is predicted, and passed over in a second epoch.
            self.spool.add(item, sample._replace(id=None))
            if self._points is not None:
                self._add_point(self._points, sample.x)

    def _value(self, item: Item, y: Any) -> float:
        if type(y) not in (int, float) or not abs(y) < 1e150:
            cure = "; it is text, so read it with Schema(label_type=float)" if type(y) is str else ""
            raise Invalid(f"{item.place()}: to regress, y must be a number, and smaller than 1e150{cure}")
        return float(y)

    def _length(self, item: Item, y: Any) -> int:
        if type(y) is not str or not y.strip():
            raise Invalid(f"{item.place()}: to transcribe, y must be the text that was written")
        self.texts.append(y)
        return len(y)

    def _number(self, item: Item, y: Any) -> int:
        if type(y) not in (str, int, bool):
            cure = f"to predict numbers, pass {option('task', 'regress')}"
            raise Invalid(f"{item.place()}: a label must be text, an integer or a boolean; {cure}")
        if type(y) is not type(next(iter(self.numbers), y)):
            raise Invalid(f"{item.place()}: the labels must be all text, all integers or all booleans")
        if len(self.numbers) > Limits().labels:
            raise Invalid(
                f"{item.place()}: there are too many labels; "
                f"to predict numbers, pass {option('task', 'regress')}"
            )
        return self.numbers.setdefault(composed(y), len(self.numbers))

    def _add_point(self, points: "array[float]", x: Any) -> None:
        if type(x) is dict and len(x) <= 2:
            self.axes += [name for name in x if name not in self.axes]
            x = [x.get(name) for name in self.axes] + [None] * (2 - len(self.axes))
        if type(x) is list and len(x) == 2 and all(v is None or type(v) in (int, float) for v in x):
            points.extend(math.nan if value is None else value for value in x)
        else:
            self._points = None
