"""Decides what each lesson with an id is: a first lesson, a correction, or a repeat that changes nothing."""

from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from onlearn.engine.model.digests import id_digest
from onlearn.engine.model.model import Model
from onlearn.engine.model.part import ModelPart
from onlearn.protocol.boxes import boxed, unboxed
from onlearn.protocol.errors import Conflict, OnlearnError
from onlearn.store.held import HeldSample
from onlearn.store.lessons import Lessons, encode
from onlearn.store.targets import NO_TARGET, Targets

# Stands in `xs` for the sample that is held or was learned under the id.
BY_ID: Any = object()
# Of an id that is corrected more often, the oldest are kept, since those are what old files have.
_MOST_FORMER = 32


class Past(NamedTuple):
    """Of an id's latest lesson: the targets that the id had before, and the source that sent it."""

    lost: list[Any]
    source: int | None


_NO_PAST = Past([], None)


@dataclass(slots=True)
class Sources:
    """Where the samples behind ids are found."""

    base: int
    held: Callable[[bytes], HeldSample | None]
    # The samples of the lessons at some seqs. Without it, every lesson is taken to bring the right one along.
    learned: Callable[[Iterable[int]], dict[int, Any]] | None = None
    # The indices of lessons that are first ones, whatever is known under their ids.
    firsts: Container[int] = ()
    # By seq, for those that `learned` has read, unless they were their id's first.
    pasts: Mapping[int, Past] = field(default_factory=dict)


@dataclass(slots=True)
class IdMatches:
    """Indices into the lessons, and the digests of the held samples that now have their label."""

    duplicates: list[int] = field(default_factory=list)
    corrections: list[int] = field(default_factory=list)
    # The duplicates whose target the id has lost to a correction.
    outdated: list[int] = field(default_factory=list)
    # The lessons that give a learned id another target, or none.
    changed: list[int] = field(default_factory=list)
    # Those that came by an id which only later epochs still have.
    unknown: list[int] = field(default_factory=list)
    labelled: list[bytes] = field(default_factory=list)
    fetched: bool = False
    # Whether the request brought no samples.
    by_id: bool = False


def match_ids(whole: Model, lessons: Lessons, sources: Sources) -> IdMatches:
    """Completes `lessons` in place. A duplicate is left with no target, and replaces none."""
    matches, count, model = IdMatches(), len(lessons), whole.of(lessons.user)
    targets, replaced, replaced_weights = lessons.targets.tolist(), [None] * count, np.ones(count)
    served: dict[int, tuple[Any, float, float]] = {}
    defaults: dict[int, Any] = {}
    former: dict[int, list[Any]] = {}
    # An id's state after its earlier lessons in this batch: the target, the weight and the sample's index.
    in_batch: dict[bytes, tuple[Any, float, int]] = {}
    hashes = [id and id_digest(lessons.user, id) for id in lessons.ids or ()]
    knowns = [model.ids.find(hashed, sources.base) if hashed else None for hashed in hashes]
    stored = sources.learned(int(known.seq) for known in knowns if known) if sources.learned else {}
    for index, (hashed, known) in enumerate(zip(hashes, knowns, strict=True)):
        if not hashed:
            continue
        target, earlier, x = targets[index], in_batch.get(hashed), lessons.xs[index]
        if index in sources.firsts:
            earlier = known = None
        old, old_weight, is_lost, past = None, 1.0, False, _NO_PAST
        if earlier:
            old, old_weight, at = earlier
            lost = [*former.get(at, ()), *([] if replaced[at] is None else [replaced[at]])]
            past = Past(lost, lessons.source)
        elif known:
            old, old_weight = model.task.target_of(known.target), known.weight
            past = sources.pasts.get(int(known.seq), _NO_PAST)
        is_observed = "observe" in model.abilities and (
            old is NO_TARGET if earlier else model.is_observed(known)
        )
        if is_observed:
            # Its first label corrects nothing.
            old = None
        if target is NO_TARGET and "observe" in model.abilities:
            is_repeat = is_observed or old is not None
        else:
            is_repeat = model.task.is_same(target, old)
        is_outdated = (
            not is_repeat
            and lessons.source not in (None, past.source)
            and any(model.task.is_same(target, each) for each in past.lost)
        )
        if earlier or (known and sources.learned):
            original = lessons.xs[earlier[2]] if earlier else stored[int(known.seq if known else 0)]
            if x is not BY_ID and sources.learned:
                check_same(model, x, original, index)
            is_lost = is_repeat and not earlier and model.has_lost(original, lessons.user, target)
            if not is_repeat or x is BY_ID or is_lost:
                _set_sample(lessons, index, original)
                matches.fetched |= not earlier
        elif known:
            is_lost = is_repeat and model.has_lost(x, lessons.user, target)
        if not earlier and (not known or is_observed) and (held := sources.held(hashed)):
            original = joined(held.pieces)
            if x is BY_ID and not known:
                _set_sample(lessons, index, original)
                matches.fetched = True
            if target is not None and target is not NO_TARGET:
                # A pen's lesson may bring more strokes than were held.
                is_held = x is BY_ID or encode(model.reader.reduced([x])[0]) == encode(original)
                certainty = next(iter(held.served.probabilities), 0.0) if is_held else np.nan
                served[index] = *model.task.served_for(held.served, target), certainty
                matches.labelled.append(hashed)
                if held.default is not None:
                    defaults[index] = held.default
        if lessons.xs[index] is BY_ID:
            matches.unknown.append(index)
            continue
        if is_outdated:
            matches.outdated.append(index)
        if is_outdated or (is_repeat and not is_lost):
            targets[index] = None
            matches.duplicates.append(index)
            continue
        if (earlier or known) and not is_repeat:
            matches.changed.append(index)
        if past.lost:
            former[index] = list(dict.fromkeys(past.lost))[:_MOST_FORMER]
        if old is not None:
            replaced[index], replaced_weights[index] = old, old_weight
            matches.corrections.append(index)
        in_batch[hashed] = target, 1.0 if lessons.weights is None else float(lessons.weights[index]), index
    if matches.duplicates:
        lessons.targets = Targets.of(targets)
    if matches.corrections:
        lessons.replaced, lessons.replaced_weights = Targets.of(replaced), replaced_weights
    if defaults:
        lessons.defaults = list(map(defaults.get, range(count)))
    if former and sources.learned:
        lessons.former = [former.get(index, []) for index in range(count)]
    if served:
        lessons.predicted = model.task.stored_guesses(np.full(count, model.task.no_guess))
        lessons.served, lessons.certainty = np.full((2, count), np.nan)
        for index, facts in served.items():
            lessons.predicted[index], lessons.served[index], lessons.certainty[index] = facts
    return matches


def check_same(model: Model | ModelPart, x: Any, learned: Any, index: int) -> None:
    try:
        if not model.reader.is_same(x, learned):
            raise Conflict("another sample is learned under this id; give a new sample a new id", index=index)
    except OnlearnError as error:
        if "index" in error.details:
            error.details["index"] = index
        raise


def joined(pieces: list[Any]) -> Any:
    """The last box that came with a piece is that of the whole."""
    if len(pieces) == 1:
        return pieces[0]
    if isinstance(pieces[0], bytes | str):
        return type(pieces[0])().join(pieces)
    parts, boxes = zip(*map(unboxed, pieces), strict=True)
    last = next((box for box in reversed(boxes) if box is not None), None)
    return boxed([item for part in parts for item in part], last)


def _set_sample(lessons: Lessons, index: int, x: Any) -> None:
    if not isinstance(lessons.xs, list):
        lessons.xs = list(lessons.xs)
    lessons.xs[index] = x
