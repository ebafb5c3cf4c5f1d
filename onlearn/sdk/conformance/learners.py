"""The checks on learners. Each is named after its promise."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from onlearn.sdk.conformance.comparing import Nonconforming, arrays_in, identical, require, stored
from onlearn.sdk.conformance.problems import LATE, SAMPLES, LearnerCase
from onlearn.sdk.errors import BadState, Rejected
from onlearn.sdk.features import Floats, Vectors
from onlearn.sdk.fixed_learner import FixedLearner
from onlearn.sdk.learner import Chunk, Learner
from onlearn.sdk.names import Names

_HALF = SAMPLES // 2


def _score(learner: Learner, lessons: Chunk) -> Floats:
    return learner.score(lessons.features, lessons.users)


def learns_an_easy_problem(case: LearnerCase) -> None:
    lessons = case.lessons()
    scores, targets = _score(case.taught(lessons[:-50]), lessons[-50:]), lessons.targets[-50:]
    if case.regresses:
        require(
            np.abs(scores[:, 0] - targets).mean() < targets.std() / 2, "it is hardly better than the mean"
        )
    else:
        require((scores.argmax(axis=1) == targets).mean() >= 0.9, "it cannot tell three distant groups apart")


def answers_before_any_lesson(case: LearnerCase) -> None:
    lessons, learner = case.lessons(), case.build()
    learner.check(lessons.features)
    scores = _score(learner, lessons)
    require(
        scores.shape == (SAMPLES, case.given) and np.allclose(scores.sum(axis=1), 1),
        "with no lesson, it must give a probability for each of its given labels",
    )


def lessons_change_no_answer(case: LearnerCase) -> None:
    lessons = case.lessons()
    require(
        identical(_score(case.build(), lessons), _score(case.taught(lessons), lessons)),
        "a fixed learner answers otherwise after lessons",
    )


def takes_a_new_label_mid_stream(case: LearnerCase) -> None:
    lessons = case.lessons()
    learner = case.taught(lessons[:LATE])
    require(_score(learner, lessons[:1]).shape == (1, 2), "score must return a score per sample and label")
    case.teach(learner, lessons[LATE:], labels=2)
    answers = _score(learner, lessons).argmax(axis=1)
    require((answers[lessons.targets == 2] == 2).mean() >= 0.8, "it did not learn a label that came late")


def cutting_into_chunks_changes_nothing(case: LearnerCase) -> None:
    lessons, whole = case.lessons(), case.build()
    expected = case.teach(whole, lessons)
    for cuts in (range(SAMPLES), (7, 8, 64, 65, 201)):
        cut = case.build()
        scores = case.teach(cut, lessons, cuts)
        require(identical(stored(cut.state()), stored(whole.state())), "other chunks gave another state")
        require(all(map(np.allclose, scores, expected)), "other chunks gave other scores")


def learn_returns_the_scores_from_before(case: LearnerCase) -> None:
    lessons = case.lessons()
    learner = case.taught(lessons[: LATE + 1])
    for sample in range(LATE + 1, SAMPLES):
        lesson = lessons[sample : sample + 1]
        require(np.allclose(_score(learner, lesson), learner.learn(lesson)), "learn and score disagree")


def restored_state_continues_identically(case: LearnerCase) -> None:
    lessons = case.lessons()
    for stop, labels in ((0, case.given), (1, case.given or 1), (_HALF, case.labels)):
        original, restored = case.taught(lessons[:stop]) if stop else case.build(), case.build()
        restored.restore(stored(original.state()), labels)
        if stop:
            require(
                identical(_score(original, lessons), _score(restored, lessons)),
                "restored, it scores otherwise",
            )
        scores = [case.teach(learner, lessons[stop:], labels=labels) for learner in (original, restored)]
        require(identical(*scores), "restored, it learns otherwise")
        require(
            identical(stored(original.state()), stored(restored.state())),
            "restored, it ends in another state",
        )


def _damaged(array: Any) -> list[Any]:
    damaged = [None, array[None]]
    if array.dtype.kind == "f" and array.size:
        damaged.append(np.full_like(array, np.nan))
    return damaged


def damaged_state_is_refused(case: LearnerCase) -> None:
    saved = case.taught(case.lessons()).state()
    state = stored(saved)
    for place, (holder, key) in enumerate(arrays_in(state)):
        for damage in _damaged(holder[key]):
            broken = stored(saved)
            arrays_in(broken)[place][0][key] = damage
            try:
                case.build().restore(broken, case.labels)
            except BadState:
                continue
            raise Nonconforming(f"restore took a state with a damaged {key!r}")


def predicting_changes_nothing(case: LearnerCase) -> None:
    lessons = case.lessons()
    learner = case.taught(lessons[:_HALF])
    before = stored(learner.state())
    learner.check(lessons.features)
    learner.memory(case.labels + 1, lessons.features)
    scores = _score(learner, lessons).copy()
    require(identical(scores, _score(learner, lessons)), "the same samples got other scores")
    require(identical(before, stored(learner.state())), "check, memory or score changed the state")
    require(identical(lessons, case.lessons()), "it wrote to the features that it was given")


def a_rejected_sample_changes_nothing(case: LearnerCase) -> None:
    learner = case.taught(case.lessons())
    before = stored(learner.state())
    suspects = [case.lessons(extreme=True).features]
    if case.context.kind is Vectors:
        suspects.append(Vectors(np.zeros((1, 99))))
    for features in suspects:
        try:
            learner.check(features)
        except Rejected as rejection:
            require(0 <= rejection.index < len(features), "a rejection must point at a sample")
        require(identical(before, stored(learner.state())), "check changed the state")


def extreme_values_leave_scores_finite(case: LearnerCase) -> None:
    lessons, learner = case.lessons(extreme=True), case.build()
    for scores in (*case.teach(learner, lessons), *_score(learner, lessons)):
        require(np.isfinite(scores).all(), "a score is not finite")
    case.build().restore(stored(learner.state()), case.labels)


def scores_are_probabilities(case: LearnerCase) -> None:
    for lessons in (case.lessons(), case.lessons(extreme=True)):
        learner = case.build()
        for scores in (*case.teach(learner, lessons), *_score(learner, lessons)):
            require(
                scores.min() >= 0 and abs(scores.sum() - 1) < 1e-6,
                "scores must be at least 0 and add up to 1, or else `gives` must say what they are",
            )


def memory_is_foreseen(case: LearnerCase) -> None:
    lessons, learner = case.lessons(), case.build()
    foreseen = learner.memory(case.labels, lessons.features)
    case.teach(learner, lessons)
    used = sum(holder[key].nbytes for holder, key in arrays_in(stored(learner.state())))
    require(
        min(foreseen, learner.memory(case.labels)) >= used, f"memory says less than the {used} bytes of state"
    )


def _settled_scores(learner: Learner, lessons: Chunk) -> Floats:
    if "fit" in learner.abilities:
        learner.fit()
    return _score(learner, lessons).copy()


def a_lesson_is_taken_back(case: LearnerCase) -> None:
    # Few lessons, since a learned calibration is not undone with them.
    lessons = case.lessons()[: LATE + 5]
    learner = case.taught(lessons)
    before = _settled_scores(learner, lessons)
    lesson = lessons[2:3]
    wrong = replace(lesson, targets=1 - lesson.targets, weights=np.array([20.0]))
    learner.learn(wrong)
    taught = np.abs(_settled_scores(learner, lessons) - before).max()
    learner.take_back(wrong)
    left = np.abs(_settled_scores(learner, lessons) - before).max()
    require(left <= taught / 4, "most of a wrong lesson's effect was left after it was taken back")


def a_forgotten_user_is_like_a_new_one(case: LearnerCase) -> None:
    lessons = case.lessons()
    learner = case.taught(lessons)
    own = replace(lessons[:LATE], targets=1 - lessons.targets[:LATE], users=np.full(LATE, 7))
    learner.learn(own)
    learner.forget_user(7)
    stranger = replace(own, users=np.full(LATE, 8))
    require(
        np.allclose(_score(learner, own), _score(learner, stranger)), "a forgotten user is still told apart"
    )


def explaining_gives_reasons_and_changes_nothing(case: LearnerCase) -> None:
    lessons = case.lessons()
    learner, one = case.taught(lessons), lessons[-1:]
    before = stored(learner.state())
    reasons = learner.explain(one.features, 0, int(_score(learner, one).argmax()), Names())
    require(len(reasons) > 0 and _is_plain(reasons), "explain must give pairs of plain values")
    require(all(isinstance(reason, str | dict) for reason, _ in reasons), "a reason must be text or a map")
    require(identical(before, stored(learner.state())), "explain changed the state")


def inspecting_gives_plain_values_and_changes_nothing(case: LearnerCase) -> None:
    for lessons in (case.lessons()[:1], case.lessons()):
        learner = case.taught(lessons)
        before = stored(learner.state())
        text, data = learner.inspect(Names())
        require(isinstance(text, str) and _is_plain(data), "inspect must give text, and plain values")
        require(identical(before, stored(learner.state())), "inspect changed the state")


def fitting_survives_a_restore(case: LearnerCase) -> None:
    lessons = case.lessons()
    original, restored = case.taught(lessons), case.build()
    restored.restore(stored(original.state()), case.labels)
    original.fit()
    restored.fit()
    require(identical(stored(original.state()), stored(restored.state())), "restored, it fits otherwise")


def _is_plain(value: Any) -> bool:
    """Whether JSON can hold it, which rules out numpy's integers and numbers that are not finite."""
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        return False
    return True


def applicable(case: LearnerCase) -> list[Callable[[LearnerCase], None]]:
    if case.context.task not in ("classify", "regress"):
        return []
    checks: list[Callable[[LearnerCase], None]] = [
        lessons_change_no_answer if issubclass(case.plugin, FixedLearner) else learns_an_easy_problem,
        cutting_into_chunks_changes_nothing,
        learn_returns_the_scores_from_before,
        restored_state_continues_identically,
        damaged_state_is_refused,
        predicting_changes_nothing,
        a_rejected_sample_changes_nothing,
        extreme_values_leave_scores_finite,
        memory_is_foreseen,
    ]
    if not case.regresses:
        checks.append(scores_are_probabilities)
    if case.given:
        checks.append(answers_before_any_lesson)
    if case.labels > 2 >= case.given:
        checks.append(takes_a_new_label_mid_stream)
    by_ability: dict[str, Callable[[LearnerCase], None]] = {
        "take_back": a_lesson_is_taken_back,
        "personalise": a_forgotten_user_is_like_a_new_one,
        "explain": explaining_gives_reasons_and_changes_nothing,
        "inspect": inspecting_gives_plain_values_and_changes_nothing,
        "fit": fitting_survives_a_restore,
    }
    abilities = case.build().abilities
    return checks + [check for ability, check in by_ability.items() if ability in abilities]
