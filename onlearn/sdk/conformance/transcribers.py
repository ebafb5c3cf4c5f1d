"""The checks on transcribers, on ink as `ink_line` lays it out. Each is named after its promise."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from onlearn.sdk.conformance.comparing import Nonconforming, arrays_in, identical, require, stored
from onlearn.sdk.errors import BadState
from onlearn.sdk.features import Floats, Sequences
from onlearn.sdk.learner import Chunk, Context
from onlearn.sdk.transcriber import Guide, Transcriber, Transcript

Build = Callable[[], Transcriber]

_SHAPES = {"l": [(0, -2), (0, 2)], "v": [(0, -1), (1, 1), (2, -1)], "z": [(0, -1), (2, -1), (0, 1), (2, 1)]}
_TEXTS = ["".join(letters) for letters in product(_SHAPES, repeat=3)][::2]


def builder(plugin: type[Transcriber], settings: Any) -> Build:
    return lambda: plugin(settings, Context(Sequences, "transcribe"))


def _ink(text: str) -> Floats:
    return np.array(
        [(4 * at + x, y, at, 0) for at, letter in enumerate(text) for x, y in _SHAPES[letter]], float
    )


def _lessons(texts: list[str], user: int = 0) -> Chunk:
    features, count = Sequences(list(map(_ink, texts)), [None] * len(texts)), len(texts)
    targets = np.array([float(_TEXTS.index(text)) for text in texts])
    return Chunk(features, targets, np.ones(count), np.full(count, user), texts=texts)


def _taught(build: Build, count: int = 3) -> Transcriber:
    learner = build()
    learner.learn(_lessons((_TEXTS * 3)[:count]))
    return learner


def _read(learner: Transcriber, text: str, user: int = 0) -> Transcript:
    return learner.read(Sequences([_ink(text)], [None]), user, Guide(top=3))


def learns_an_easy_script(build: Build) -> None:
    learner = _taught(build, 40)
    for text in ("llv", "zvl", "vlz"):
        require(
            [each for each, _ in _read(learner, text).readings[:1]] == [text], "it cannot read three letters"
        )


def readings_have_probabilities(build: Build) -> None:
    for learner in (build(), _taught(build)):
        shares = [share for _, share in _read(learner, "zvl").readings]
        require(
            len(shares) <= 3 and shares == sorted(shares, reverse=True),
            "give up to `top` readings, best first",
        )
        require(
            min(shares, default=0) >= 0 and sum(shares) < 1.001, "the probabilities must add up to at most 1"
        )


def reading_changes_nothing(build: Build) -> None:
    learner = _taught(build)
    before = stored(learner.state())
    require(_read(learner, "zvl") == _read(learner, "zvl"), "the same sample got another reading")
    require(identical(before, stored(learner.state())), "read changed the state")


def restored_state_continues_identically(build: Build) -> None:
    original, restored = _taught(build), build()
    restored.restore(stored(original.state()), 1)
    require(_read(original, "zvl") == _read(restored, "zvl"), "restored, it reads otherwise")
    for learner in (original, restored):
        learner.learn(_lessons(_TEXTS[3:5]))
    require(
        identical(stored(original.state()), stored(restored.state())), "restored, it ends in another state"
    )


def damaged_state_is_refused(build: Build) -> None:
    saved = stored(_taught(build).state())
    for holder, key in arrays_in(saved):
        good = holder[key]
        for damage in (None, good[None]):
            holder[key] = damage
            try:
                build().restore(saved, 1)
            except BadState:
                continue
            raise Nonconforming(f"restore took a state with a damaged {key!r}")
        holder[key] = good


def a_user_who_is_kept_apart_leaves_no_trace(build: Build) -> None:
    learner = _taught(build)
    if isinstance(own := learner.personal(), Transcriber):
        before, reading = stored(learner.state()), _read(learner, "zvl")
        require(_read(own, "zvl", 7) == reading, "a user without lessons got other answers")
        own.learn(_lessons(_TEXTS[-1:], user=7))
        require(_read(learner, "zvl") == reading, "a user's lesson changed the others' answers")
        require(identical(before, stored(learner.state())), "a user's lesson changed the shared state")
    elif learner.keeps_users_apart:
        before, reading = stored(learner.state()), _read(learner, "zvl")
        learner.learn(_lessons(_TEXTS[-1:], user=7))
        require(_read(learner, "zvl") == reading, "a user's lesson changed the others' answers")
        learner.forget_user(7)
        require(identical(before, stored(learner.state())), "a forgotten user is still in the state")


CHECKS = (
    learns_an_easy_script,
    readings_have_probabilities,
    reading_changes_nothing,
    restored_state_continues_identically,
    damaged_state_is_refused,
    a_user_who_is_kept_apart_leaves_no_trace,
)
