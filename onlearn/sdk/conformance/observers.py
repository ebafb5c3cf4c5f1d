"""The checks on learners that `observe`. Each is named after its promise."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from onlearn.sdk.conformance.comparing import Nonconforming, arrays_in, identical, require, stored
from onlearn.sdk.conformance.problems import LATE, SAMPLES, LearnerCase
from onlearn.sdk.errors import BadState
from onlearn.sdk.features import Floats, Tokens
from onlearn.sdk.learner import Chunk, Learner


def _started(case: LearnerCase) -> Learner:
    """A classifier has had some lessons."""
    if case.context.task == "classify":
        return case.taught(case.lessons()[: LATE + 10])
    learner = case.build()
    learner.grow(1)
    return learner


def _apart(case: LearnerCase) -> Chunk:
    """With no label to say which tokens matter, those that tell the groups must outweigh the others."""
    samples = case.lessons()
    if not isinstance(tokens := samples.features, Tokens):
        return samples
    counts = tokens.counts.reshape(SAMPLES, -1) * [1, 30, 30, 30, 1, 0.5]
    return replace(samples, features=replace(tokens, counts=counts.ravel()))


def _observe(learner: Learner, samples: Chunk, cuts: Iterable[int] = ()) -> Floats:
    samples = replace(samples, targets=np.full(len(samples), -1.0))
    runs = pairwise(sorted({0, *cuts, len(samples)}))
    return np.concatenate([learner.observe(samples[start:stop]) for start, stop in runs])


def observed_chunks_change_nothing(case: LearnerCase) -> None:
    whole, cut = _started(case), _started(case)
    scores = _observe(whole, case.lessons()), _observe(cut, case.lessons(), (1, 2, 31, 32, 33, 201))
    require(identical(stored(cut.state()), stored(whole.state())), "other chunks gave another state")
    require(np.allclose(*scores, atol=1e-3), "other chunks gave other scores")


def observe_returns_the_scores_from_before(case: LearnerCase) -> None:
    learner, samples = _started(case), case.lessons()
    _observe(learner, samples[:120])
    for one in (samples[at : at + 1] for at in range(120, 140)):
        before = stored(learner.state())
        scores = learner.score(one.features, one.users)
        require(identical(before, stored(learner.state())), "score changed the state")
        require(np.allclose(scores, _observe(learner, one)), "observe and score disagree")


def restored_state_observes_identically(case: LearnerCase) -> None:
    samples = case.lessons(extreme=True)
    for stop in (1, SAMPLES // 2):
        original, restored = _started(case), case.build()
        labels = _observe(original, samples[:stop]).shape[1]
        restored.restore(stored(original.state()), labels)
        scores = [_observe(learner, samples[stop:]) for learner in (original, restored)]
        require(np.isfinite(scores).all(), "a score is not finite")
        require(identical(*scores), "restored, it scores otherwise")
        require(identical(stored(original.state()), stored(restored.state())), "restored, it ends otherwise")


def damaged_observations_are_refused(case: LearnerCase) -> None:
    learner = _started(case)
    labels = _observe(learner, case.lessons()[:40]).shape[1]
    for place in range(len(arrays_in(saved := stored(learner.state())))):
        holder, key = arrays_in(broken := stored(saved))[place]
        holder[key] = holder[key][None]
        try:
            case.build().restore(broken, labels)
        except BadState:
            continue
        raise Nonconforming(f"restore took a state with a damaged {key!r}")


def finds_three_distant_groups(case: LearnerCase) -> None:
    learner, samples = _started(case), _apart(case)
    _observe(learner, samples)
    if "fit" in learner.abilities:
        learner.fit()
    answers = learner.score(samples.features, samples.users)[:, 0]
    purest = [np.bincount(samples.targets[answers == each].astype(int)).max() for each in set(answers)]
    require(sum(purest) >= 0.9 * SAMPLES and len(purest) <= 30, "it cannot tell three distant groups apart")


def finds_a_new_group_strange(case: LearnerCase) -> None:
    learner, samples = _started(case), _apart(case)
    _observe(learner, samples[:LATE])
    rest = samples[LATE:100]
    values = learner.score(rest.features, rest.users)[:, 0]
    new, old = values[rest.targets == 2], values[rest.targets != 2]
    require((new[:, None] > old).mean() >= 0.9, "a sample of a distant group is no stranger than the others")


def applicable(case: LearnerCase) -> list[Callable[[LearnerCase], None]]:
    if "observe" not in (abilities := case.build().abilities):
        return []
    return [
        observed_chunks_change_nothing,
        observe_returns_the_scores_from_before,
        restored_state_observes_identically,
        damaged_observations_are_refused,
        *[finds_three_distant_groups] * ("cluster" in abilities),
        *[finds_a_new_group_strange] * ("detect" in abilities),
    ]
