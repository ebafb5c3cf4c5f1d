"""How rare a sample's categories, codes and words are, and its having or lacking each field."""

import numpy as np

from onlearn.sdk import Floats, Integers, Kept, Names, Reasons, Space

_MOST_FIELDS = 128
# In nats. A field that has always been the same must change by this much to be one deviation off.
_LEAST_DEVIATION = 0.5
# A field of numbers holds codes, such as a status, if it has at most so many values and mostly the same one.
_MOST_CODES = 16


class Rarity:
    """Each of the commonest fields has a column, and the others share the last. A text is one field."""

    def __init__(self, kept: Kept, space: Space) -> None:
        self._space, self._samples = space, len(kept)
        self._codes = _codes_in(kept, space)
        fields, uses = np.unique(_fields_of(kept), return_counts=True)
        self._fields = np.sort(fields[np.argsort(-uses, kind="stable")[:_MOST_FIELDS]])
        self._lacking = len(kept) - np.count_nonzero(self._sums(kept, np.ones(len(kept.keys))), axis=0)
        usual = self._surprises(kept, own=1)
        self._means, self._deviations = usual.mean(axis=0), usual.std(axis=0) + _LEAST_DEVIATION

    def _uses(self, kept: Kept) -> Integers:
        """Of each entry: how many of the fitted samples have it."""
        uses: Integers = np.append(self._space.uses, 0)[self._space.columns(kept)]
        for key, (codes, counts) in self._codes.items():
            entries = np.flatnonzero(kept.keys == key)
            uses[entries] = (kept.values[entries, None] == codes) @ counts
        return uses

    def _sums(self, kept: Kept, amounts: Floats) -> Floats:
        fields, width = _fields_of(kept), len(self._fields) + 1
        places = self._fields.searchsorted(fields)
        places[np.append(self._fields, np.uint64(0))[places] != fields] = width - 1
        sums = np.bincount(kept.owners() * width + places, amounts, len(kept) * width)
        return np.asarray(sums, np.float64).reshape(-1, width)

    def _surprises(self, kept: Kept, own: int = 0) -> Floats:
        """`own` is 1 for the samples that were counted, so that none vouches for itself."""
        uses = self._uses(kept)
        counts = self._sums(kept, np.ones(len(uses)))
        having = self._sums(kept, np.log(self._samples / (np.maximum(uses - own, 0) + 0.5)))
        lacking = np.log(self._samples / (np.maximum(self._lacking - own, 0) + 0.5))
        return np.where(counts > 0, having / np.maximum(counts, 1), lacking)

    def _by_field(self, kept: Kept, own: int = 0) -> Floats:
        """In deviations from the field's usual rarity, so that one of ids is never strange."""
        excess: Floats = (self._surprises(kept, own) - self._means) / self._deviations
        return excess

    def excess(self, kept: Kept, own: int = 0) -> Floats:
        """What each sample's strangest field adds to its score."""
        excess: Floats = np.maximum(self._by_field(kept, own).max(axis=1) - 1, 0.0)
        return excess

    def reasons(self, one: Kept, names: Names) -> Reasons:
        """Of a field that is strange: its rarest value, or that it is missing."""
        fields, reasons = _fields_of(one), Reasons()
        uses = self._uses(one)
        for column, excess in enumerate(self._by_field(one)[0].tolist()):
            is_own = column < len(self._fields)
            entries = np.flatnonzero(
                fields == self._fields[column] if is_own else ~np.isin(fields, self._fields)
            )
            if excess > 1 and len(entries):
                named = [
                    at for at in entries.tolist() if int(one.keys[at]) in names.words
                ] or entries.tolist()
                rarest = [at for at in named if uses[at] == uses[named].min()][:3]
                reasons += [(names.token(one.keys[at]), excess) for at in rarest]
            elif excess > 1 and is_own and len(one.fields) == len(one.keys) and self._fields[column]:
                reasons.append((f"{names.token(self._fields[column])} is missing", excess))
        return reasons


def _codes_in(kept: Kept, space: Space) -> dict[np.uint64, tuple[Floats, Integers]]:
    """For each of the commonest fields of codes: its values, and how often each came."""
    keys, uses = np.unique(kept.keys[space.is_number(kept)], return_counts=True)
    found = {
        key: np.unique(kept.values[kept.keys == key], return_counts=True)
        for key in keys[np.argsort(-uses, kind="stable")[:_MOST_FIELDS]]
    }
    return {
        key: (codes, counts)
        for key, (codes, counts) in found.items()
        if len(codes) <= _MOST_CODES and 2 * counts.max() > counts.sum()
    }


def _fields_of(kept: Kept) -> np.typing.NDArray[np.uint64]:
    return kept.fields if len(kept.fields) else np.zeros(len(kept.keys), np.uint64)
