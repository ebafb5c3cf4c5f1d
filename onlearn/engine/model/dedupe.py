"""Decides what each lesson with an id is: a first lesson, a correction, or a repeat that changes nothing."""

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from onlearn.engine.model.digests import digest, id_digest
from onlearn.engine.model.ids import Known
from onlearn.engine.model.model import Model
from onlearn.protocol.errors import Conflict, OnlearnError
from onlearn.store.held import HeldSample, Served
from onlearn.store.lessons import UNSEEN, Lessons, encode

# Stands in `xs` for the sample that is held or was learned under the id.
BY_ID: Any = object()


@dataclass(slots=True)
class Sources:
    """Where the samples behind ids are found."""

    base: int
    held: Callable[[bytes], HeldSample | None]
    # The samples of the lessons at some seqs. Without it, every lesson is taken to bring the right one along.
    learned: Callable[[Iterable[int]], dict[int, Any]] | None = None
    # The indices of lessons that are first ones, whatever is known under their ids.
    firsts: Container[int] = ()


@dataclass(slots=True)
class IdMatches:
    """Indices into the lessons, and the digests of the held samples that now have their label."""

    duplicates: list[int] = field(default_factory=list)
    corrections: list[int] = field(default_factory=list)
    labelled: list[bytes] = field(default_factory=list)
    fetched: bool = False


def match_ids(model: Model, lessons: Lessons, sources: Sources) -> IdMatches:
    """Completes `lessons` in place. A duplicate is left with neither an old nor a new label."""
    matches = IdMatches()
    # An id's state after its earlier lessons in this batch: the label, the weight and the sample's index.
    in_batch: dict[bytes, tuple[Any, float, int]] = {}
    hashes = [id and id_digest(lessons.user, id) for id in lessons.ids or ()]
    knowns = [model.ids.find(hashed, sources.base) if hashed else None for hashed in hashes]
    stored = sources.learned(int(known.seq) for known in knowns if known) if sources.learned else {}
    for index, (hashed, known) in enumerate(zip(hashes, knowns, strict=True)):
        if not hashed:
            continue
        label, earlier, x = lessons.label_at(lessons.ys[index]), in_batch.get(hashed), lessons.xs[index]
        if index in sources.firsts:
            earlier = known = None
        old_label, old_weight = (
            earlier[:2] if earlier else (_label_of(model, known), known.weight if known else 1.0)
        )
        if earlier or (known and sources.learned):
            original = lessons.xs[earlier[2]] if earlier else stored[int(known.seq if known else 0)]
            if x is not BY_ID and sources.learned:
                check_same(model, x, original, index)
            if label != old_label or x is BY_ID:
                _set_sample(lessons, index, original)
                matches.fetched |= not earlier
        elif not known and (held := sources.held(hashed)):
            original = joined(held.pieces)
            if x is BY_ID:
                _set_sample(lessons, index, original)
                matches.fetched = True
            if label is not None:
                # A pen's lesson may bring more strokes than were held.
                is_held = x is BY_ID or encode(model.reader.reduced([x])[0]) == encode(original)
                _set_served(model, lessons, index, held.served, label, is_held)
                matches.labelled.append(hashed)
        if label == old_label:
            _set_old(lessons, index, None, 1.0)
            lessons.ys[index] = np.nan
            matches.duplicates.append(index)
            continue
        if old_label is not None:
            _set_old(lessons, index, old_label, old_weight)
            matches.corrections.append(index)
        in_batch[hashed] = label, 1.0 if lessons.weights is None else float(lessons.weights[index]), index
    return matches


def check_same(model: Model, x: Any, learned: Any, index: int) -> None:
    try:
        if not model.reader.is_same(x, learned):
            raise Conflict("another sample is learned under this id; give a new sample a new id", index=index)
    except OnlearnError as error:
        if "index" in error.details:
            error.details["index"] = index
        raise


def joined(pieces: list[Any]) -> Any:
    if len(pieces) == 1:
        return pieces[0]
    if isinstance(pieces[0], list):
        return [item for piece in pieces for item in piece]
    return type(pieces[0])().join(pieces)


def _label_of(model: Model, known: Known | None) -> Any:
    if known is None or known.target != known.target:
        return None
    return known.target if model.regresses else model.labels.names[int(known.target)]


def _set_sample(lessons: Lessons, index: int, x: Any) -> None:
    if not isinstance(lessons.xs, list):
        lessons.xs = list(lessons.xs)
    lessons.xs[index] = x


def _set_old(lessons: Lessons, index: int, label: Any, weight: float) -> None:
    if lessons.old_ys is None or lessons.old_weights is None:
        lessons.old_ys, lessons.old_weights = np.full(len(lessons), np.nan), np.ones(len(lessons))
    lessons.old_weights[index] = weight
    if isinstance(label, float):
        lessons.old_ys[index] = label
    elif label is not None:
        if label not in lessons.labels:
            lessons.labels.append(label)
        lessons.old_ys[index] = lessons.labels.index(label)


def _set_served(
    model: Model, lessons: Lessons, index: int, served: Served, label: Any, is_held: bool
) -> None:
    if lessons.served is None or lessons.predicted is None or lessons.certainty is None:
        lessons.served, lessons.certainty = np.full((2, len(lessons)), np.nan)
        lessons.predicted = np.zeros(len(lessons), np.float64 if model.regresses else np.int64)
    if is_held:
        lessons.certainty[index] = served.probabilities[0] if served.probabilities else 0.0
    if model.regresses:
        lessons.served[index] = 0.0
        lessons.predicted[index] = np.nan if served.value is None else served.value
    else:
        probabilities = dict(zip(served.digests, served.probabilities, strict=False))
        lessons.served[index] = probabilities.get(
            digest("label", label), UNSEEN if served.rest is None else served.rest
        )
        lessons.predicted[index] = served.digests[0] if served.digests else 0
