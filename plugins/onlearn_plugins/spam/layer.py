"""A user's own lessons, each as a small sample of its tokens.

A message that is like one of them is drawn towards that one's label. This replaces the shared score
rather than adding to it, so it holds however far other users move the shared model later.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onlearn.sdk import BadState, Floats, State, kernel, read_array
from onlearn_plugins.mail.tokens import IS_TEXT, SENDER
from onlearn_plugins.spam.counts import Hashes
from onlearn_plugins.spam.evidence import Evidence

Keys = NDArray[np.uint32]

_SAMPLED = 64
# A lesson's row: how many tokens its header and its text had, a few facts, and a sample of each part's keys.
_SIZES, _LABEL, _AGREED, _SENDER, _PRINT, _STRENGTH, _KEYS = 0, 2, 3, 4, 5, 6, 7
ROW = _KEYS + 2 * _SAMPLED
_FULL = 1000
_LAYER_BYTES = 400
# A lesson starts to pull at the first likeness, and decides from the second.
_UNLIKE, _ALIKE = 0.18, 0.33
# With the same sender, likeness is multiplied and raised by these. An address is easily forged, so the
# bonus alone stays under `_UNLIKE`.
_SENDER_FACTOR, _SENDER_BONUS = 3.0, 0.05
# A part counts as if it also had so many new tokens, so that a bare "Subject: Re:" is like nothing.
_DOUBT = 3.0


@kernel
def _likeness(rows: Keys, keys: Keys, parts: NDArray[np.uint8], rarities: Floats, likeness: Floats) -> None:
    """Per lesson, the share of the message's rarity that lies in tokens which both have.

    Header and text are compared apart, and count by the root of their rarity, so a long text hides no header.
    """
    size = 64
    # Sparse enough that nearly every search ends at once.
    while size < 16 * len(keys):
        size *= 2
    places = np.full(size, -1, np.int32)
    totals, tokens = np.zeros(2), np.zeros(2)
    for at in range(len(keys)):
        slot = keys[at] & (size - 1)
        while places[slot] >= 0:
            slot = (slot + 1) & (size - 1)
        places[slot] = at
        totals[parts[at]] += rarities[at]
        tokens[parts[at]] += 1
    roots = np.sqrt(totals[0]) + np.sqrt(totals[1])
    for lesson in range(len(rows)):
        for part in range(2):
            had, shared = float(rows[lesson, _SIZES + part]), 0.0
            sampled = int(min(had, _SAMPLED))
            for column in range(_KEYS + part * _SAMPLED, _KEYS + part * _SAMPLED + sampled):
                slot = rows[lesson, column] & (size - 1)
                while places[slot] >= 0 and keys[places[slot]] != rows[lesson, column]:
                    slot = (slot + 1) & (size - 1)
                if places[slot] >= 0:
                    shared += rarities[places[slot]]
            if shared > 0 and totals[part] > 0:
                # As in a cosine, a short message is not like every long one that has its words.
                scale = np.sqrt(had * tokens[part]) / sampled
                share = min(scale * shared, totals[part]) / (totals[part] + _DOUBT)
                likeness[lesson] += share * np.sqrt(totals[part]) / roots


class Layer:
    __slots__ = ("rows",)

    def __init__(self, rows: Keys | None = None) -> None:
        # Oldest first.
        self.rows = np.zeros((0, ROW), np.uint32) if rows is None else rows

    def lessons(self) -> Floats:
        return np.bincount(self.rows[:, _LABEL], self.rows[:, _STRENGTH] / _FULL, 2).astype(np.float64)

    def pull(self, x: Evidence, lessons: float) -> tuple[float, int]:
        """How strongly, from 0 to 1, the user's lessons claim this message, and for which label.

        `lessons` is the weight of all that went into the shared counts.
        """
        rows, alike = self.rows, likeness(self.rows, x, lessons)
        # Of equals, the newest.
        best = len(rows) - 1 - int(alike[::-1].argmax())
        pull = min(max((alike[best] - _UNLIKE) / (_ALIKE - _UNLIKE), 0.0), 1.0)
        return float(pull * rows[best, _STRENGTH] / _FULL), int(rows[best, _LABEL])

    def add(self, x: Evidence, label: int, weight: float, agreed: bool, capacity: int) -> None:
        """`agreed` says that the shared model had that verdict already.

        Such lessons make way first, and among equals the oldest of the commoner label.
        """
        row = row_of(x, label)
        row[_AGREED], row[_STRENGTH] = agreed, round(min(weight, 1) * _FULL)
        rows = self.rows[self.rows[:, _PRINT] != row[_PRINT]]
        if len(rows) >= capacity:
            is_commoner = rows[:, _LABEL] == (rows[:, _LABEL].mean() > 0.5)
            rows = np.delete(rows, (2 * rows[:, _AGREED] + is_commoner).argmax(), axis=0)
        self.rows = np.vstack([rows, row])

    def remove(self, fingerprint: int, label: int) -> None:
        self.rows = self.rows[(self.rows[:, _PRINT] != _key(fingerprint)) | (self.rows[:, _LABEL] != label)]


class Layers:
    """Every user's layer. None of them is empty."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._layers: dict[int, Layer] = {}
        self._rows = 0

    def __len__(self) -> int:
        return len(self._layers)

    def of(self, user: int) -> Layer | None:
        return self._layers.get(user)

    def add(self, user: int, x: Evidence, label: int, weight: float, agreed: bool) -> None:
        layer = self._layers.setdefault(user, Layer())
        self._rows -= len(layer.rows)
        layer.add(x, label, weight, agreed, self._capacity)
        self._rows += len(layer.rows)

    def remove(self, user: int, fingerprint: int, label: int) -> None:
        if layer := self.of(user):
            self._rows -= len(layer.rows)
            layer.remove(fingerprint, label)
            self._rows += len(layer.rows)
            if not len(layer.rows):
                self.forget(user)

    def join(self, old: int, new: int) -> None:
        if layer := self.of(old):
            rows = np.vstack([layer.rows, (self.of(new) or Layer()).rows])[-self._capacity :]
            self.forget(old)
            self.forget(new)
            self._layers[new] = Layer(rows)
            self._rows += len(rows)

    def forget(self, user: int) -> None:
        if layer := self._layers.pop(user, None):
            self._rows -= len(layer.rows)

    def state(self) -> State:
        rows = [layer.rows for layer in self._layers.values()]
        return {
            "users": np.array(list(self._layers), np.int64),
            "lessons": np.array([len(own) for own in rows], np.int64),
            "rows": np.concatenate([Layer().rows, *rows]),
        }

    def restore(self, state: Any) -> None:
        users = read_array(state, "users", (None,), np.int64)
        lessons = read_array(state, "lessons", users.shape, np.int64, low=1, high=self._capacity)
        rows = read_array(state, "rows", (int(lessons.sum()), ROW), np.uint32)
        if len(np.unique(users)) < len(users) or not users.all():
            raise BadState("users must all differ, and none may be 0")
        if (rows[:, _LABEL] > 1).any() or (rows[:, _STRENGTH] > _FULL).any():
            raise BadState("a user's lesson has a label or a weight out of range")
        spans = zip(users.tolist(), lessons.cumsum().tolist(), lessons.tolist(), strict=True)
        self._layers = {user: Layer(rows[end - count : end].copy()) for user, end, count in spans}
        self._rows = len(rows)

    def memory(self, lessons: int) -> int:
        """After one user has taught so many more."""
        rows = self._rows + min(lessons, self._capacity)
        return 4 * ROW * rows + _LAYER_BYTES * (len(self._layers) + bool(lessons))


def row_of(x: Evidence, label: int = 0) -> Keys:
    row = np.zeros(ROW, np.uint32)
    row[_LABEL] = label
    keys, parts, sender = _keys(x.words), IS_TEXT.take(x.groups), _sender(x)
    row[_SENDER], row[_PRINT] = 0 if sender is None else keys[sender], _key(x.fingerprint)
    for part in range(2):
        # The lowest keys are a fair sample.
        own = np.sort(keys[parts == part])
        row[_SIZES + part] = len(own)
        row[_KEYS + part * _SAMPLED :][: min(len(own), _SAMPLED)] = own[:_SAMPLED]
    return row


def labels_of(rows: Keys) -> Keys:
    return rows[:, _LABEL]


def plain_likeness(rows: Keys, x: Evidence, lessons: float) -> Floats:
    """As `likeness`, but the sender is a word like any other."""
    return np.where(has_print(rows, x.fingerprint), np.inf, _alike(rows, x, 0.0, lessons))


def likeness(rows: Keys, x: Evidence, lessons: float) -> Floats:
    alike = _alike(rows, x, 0.0, lessons)
    if (sender := _sender(x)) is not None and (same := rows[:, _SENDER] == _keys(x.words)[sender]).any():
        # What a sender always writes must not stop being rare because others have taught it often.
        own = float(x.counts[:, sender].sum())
        alike[same] = _SENDER_FACTOR * _alike(rows[same], x, own, lessons) + _SENDER_BONUS
    alike[has_print(rows, x.fingerprint)] = np.inf
    return alike


def has_sender(rows: Keys, x: Evidence) -> NDArray[np.bool_]:
    sender = _sender(x)
    same: NDArray[np.bool_] = rows[:, _SENDER] == (
        -1 if sender is None else int(_keys(x.words[sender:][:1])[0])
    )
    return same


def has_print(rows: Keys, fingerprint: int) -> NDArray[np.bool_]:
    same: NDArray[np.bool_] = rows[:, _PRINT] == _key(fingerprint)
    return same


def _alike(rows: Keys, x: Evidence, discounted: float, lessons: float) -> Floats:
    """A token's rarity goes from 1 if it is new to 0 if every lesson but the `discounted` had it."""
    seen = np.maximum(x.counts[0] + x.counts[1] - discounted, 0.0)
    rarities = np.maximum(1 - np.log1p(seen) / math.log(max(lessons - discounted, 0.0) + 2), 0.0)
    alike = np.zeros(len(rows))
    _likeness(rows, _keys(x.words), IS_TEXT.take(x.groups).view(np.uint8), rarities, alike)
    return alike


def _sender(x: Evidence) -> int | None:
    """Which of its words is the sender."""
    found = np.flatnonzero(x.groups == SENDER)
    return int(found[0]) if len(found) else None


def _keys(hashes: Hashes) -> Keys:
    return (hashes >> np.uint64(32)).astype(np.uint32)


def _key(fingerprint: int) -> int:
    return fingerprint & 0xFFFFFFFF
