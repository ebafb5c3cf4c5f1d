"""Notices that a new classifier is being taught numbers which were probably meant for regression."""

from onlearn.cli.output import note
from onlearn.client.batches import Rows, Sample
from onlearn.io.files import Item
from onlearn.io.numbers import looks_numeric

_JUDGED, _MANY = 100, 50


class NumericLabelCheck:
    """It speaks before the first batch is sent, since a model with thousands of labels is very slow."""

    def __init__(self, is_wanted: bool) -> None:
        self._left = _JUDGED if is_wanted else 0
        self._seen: set[str] = set()

    def __call__(self, item: Item) -> Item:
        if self._left > 0 and isinstance(content := item.content, Rows | Sample):
            ys = (content.ys or [])[: self._left] if isinstance(content, Rows) else [content.y]
            self._left -= item.size
            self._seen.update(map(str, ys))
            if len(self._seen) > _MANY and all(map(looks_numeric, self._seen)):
                self._left = 0
                note(
                    "The labels look like measurements, but this model takes each as a class of its own. "
                    "To predict numbers, create a model with --task regress."
                )
        return item
