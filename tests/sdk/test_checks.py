"""Each conformance check fails on a plugin that breaks its promise, and passes without the fault."""

from itertools import count

import numpy as np
import pytest

from onlearn.sdk import Extractor, FixedLearner, Rejected, SampleLearner, Size, Sparse, Vectors
from onlearn.sdk.conformance import Nonconforming, checks_for
from tests.sdk.teaching import Model, vectors


class Sound(SampleLearner):
    name = "sound"
    gives = "margins"
    calibrated = False

    def shapes(self, labels, width):
        return {"sums": (labels, width), "counts": (labels, 1)}

    def learn_one(self, x, y, weight):
        self.arrays["sums"][y] += x * weight
        self.arrays["counts"][y] += weight

    def score_one(self, x):
        return -np.linalg.norm(self.arrays["sums"] / (self.arrays["counts"] + 1e-9) - x, axis=1)


class Idle(Sound):
    def learn_one(self, x, y, weight):
        pass


class TwoLabelsOnly(Sound):
    def score_one(self, x):
        return np.where(np.arange(self.labels) < 2, super().score_one(x), -99)


class DecaysPerChunk(Sound):
    def learn(self, chunk):
        self.arrays["sums"] *= 0.999
        return super().learn(chunk)


class Peeks(Sound):
    def learn(self, chunk):
        super().learn(chunk)
        return self.score(chunk.features, chunk.users)


class KeepsASecret(Sound):
    lessons = 0

    def learn_one(self, x, y, weight):
        self.lessons += 1
        super().learn_one(x, y, weight / self.lessons)


class SavesBytes(Sound):
    def state(self):
        return {**super().state(), "extra": b""}


class TrustsItsState(Sound):
    def restore(self, state, labels):
        self.arrays = state


class LearnsFromQuestions(Sound):
    def score(self, features, users):
        self.arrays["counts"] += 1e-6
        return super().score(features, users)


class CountsRejections(Sound):
    def check(self, features):
        if self.labels:
            self.arrays["counts"] += 1
            raise Rejected("no")


class Overflows(Sound):
    scaled = False
    gives = "probabilities"


class Modest(Sound):
    def memory(self, labels, features=None):
        return -2000


class NeverTakesBack(Sound):
    abilities = frozenset({"take_back"})

    def take_back(self, chunk):
        pass


class NeverForgets(Sound):
    abilities = frozenset({"personalise"})

    def score(self, features, users):
        return super().score(features, users) * (1 + users[:, None])

    def forget_user(self, user):
        pass


class Speaks(Sound):
    abilities = frozenset({"explain", "inspect", "fit"})

    def explain(self, features, user, label, names):
        return [(names.column(0), float(features.values[0, 0]))]

    def inspect(self, names):
        return "counts", self.arrays["counts"].tolist()

    def fit(self):
        self.arrays["counts"] += 1


class ExplainsByNumber(Speaks):
    def explain(self, features, user, label, names):
        return [(0, 1.0)]


class ShowsArrays(Speaks):
    def inspect(self, names):
        return "counts", self.arrays["counts"]


class FitsByASecret(Speaks):
    chunks = 0

    def learn(self, chunk):
        self.chunks += 1
        return super().learn(chunk)

    def fit(self):
        self.arrays["counts"] += self.chunks


class Sign(FixedLearner):
    name = "sign"

    def __init__(self, settings, context):
        super().__init__(settings, context, 1, ["negative", "positive"])

    def score(self, features, users):
        return np.eye(2)[(features.values[:, 0] > 0).astype(int)]


class Unready(Sign):
    def score(self, features, users):
        return super().score(features, users) * (self.width > 0)


class Length(Extractor):
    name = "length"
    kind = Vectors
    examples = ("a", "bcd")

    def extract(self, x):
        if type(x) is not str:
            raise Rejected("x must be text")
        return vectors([[self.measure(x)]])

    def measure(self, x):
        return len(x)


class Infinite(Length):
    def measure(self, x):
        return np.inf


class Blind(Length):
    def measure(self, x):
        return 1


class Counting(Length):
    calls = count()

    def measure(self, x):
        return next(self.calls)


class Reversing(Length):
    def extract_many(self, xs):
        return super().extract_many(xs[::-1])


class Lossy(Length):
    def reduce(self, x):
        return x[:1]


class Credulous(Length):
    def extract(self, x):
        return vectors([[len(x)]])


class MeasuresBlindly(Length):
    def size(self, x):
        return Size(numbers=len(x))


class Unexampled(Length):
    examples = ()


BROKEN = [
    (Idle, "learns_an_easy_problem"),
    (TwoLabelsOnly, "takes_a_new_label_mid_stream"),
    (DecaysPerChunk, "cutting_into_chunks_changes_nothing"),
    (Peeks, "learn_returns_the_scores_from_before"),
    (KeepsASecret, "restored_state_continues_identically"),
    (SavesBytes, "restored_state_continues_identically"),
    (TrustsItsState, "damaged_state_is_refused"),
    (LearnsFromQuestions, "predicting_changes_nothing"),
    (CountsRejections, "a_rejected_sample_changes_nothing"),
    (Overflows, "extreme_values_leave_scores_finite"),
    (Overflows, "scores_are_probabilities"),
    (Modest, "memory_is_foreseen"),
    (NeverTakesBack, "a_lesson_is_taken_back"),
    (NeverForgets, "a_forgotten_user_is_like_a_new_one"),
    (ExplainsByNumber, "explaining_gives_reasons_and_changes_nothing"),
    (ShowsArrays, "inspecting_gives_plain_values_and_changes_nothing"),
    (FitsByASecret, "fitting_survives_a_restore"),
    (Unready, "answers_before_any_lesson"),
    (Unready, "lessons_change_no_answer"),
    (MeasuresBlindly, "odd_samples_are_taken_or_rejected"),
    (Infinite, "makes_the_kind_it_declares"),
    (Unexampled, "makes_the_kind_it_declares"),
    (Blind, "tells_its_examples_apart"),
    (Counting, "is_a_pure_function"),
    (Reversing, "a_batch_equals_its_samples"),
    (Lossy, "a_reduced_sample_has_the_same_features"),
    (Credulous, "odd_samples_are_taken_or_rejected"),
]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("plugin", "promise"), BROKEN)
def test_a_broken_plugin_fails_its_check(plugin, promise):
    check = next(check for check in checks_for(plugin) if check.promise == promise)
    with pytest.raises(Nonconforming):
        check()


@pytest.mark.parametrize("plugin", [Sound, Speaks, Sign, Length])
def test_the_same_plugin_without_the_fault_passes(plugin):
    for check in checks_for(plugin):
        check()


def test_every_check_has_a_broken_plugin():
    assert {check.promise for plugin, _ in BROKEN for check in checks_for(plugin)} == {p for _, p in BROKEN}


def test_replacing_an_array_is_reported_before_it_loses_a_lesson():
    class Replaces(Sound):
        def learn_one(self, x, y, weight):
            self.arrays["sums"] = self.arrays["sums"] + x

    model = Model(Replaces)
    model.learn(vectors([[1]]), [0])
    with pytest.raises(TypeError, match="change it in place"):
        model.learner.state()


@pytest.mark.parametrize(
    ("base", "slip", "complaint"),
    [
        (Sound, {"name": None}, "needs a `name`"),
        (SampleLearner, {"name": "bare"}, "must define learn_one, score_one, shapes"),
        (Sound, {"Settings": type("Settings", (), {})}, "subclass onlearn.sdk.Settings"),
        (Sound, {"gives": "margin"}, "`gives` to be one of"),
        (Sound, {"takes": Vectors}, "`takes` to be a tuple"),
        (Sound, {"takes": (Sparse,)}, "only Vectors"),
        (Sound, {"abilities": {"regression"}}, "`abilities` to be a set out of regress,"),
        (Sound, {"abilities": {"personalise"}}, "must define forget_user"),
        (Length, {"kind": Sparse}, "needs a `kind`"),
        (Length, {"recommends": "knn"}, "`recommends` to be a tuple"),
        (object, {}, "not a subclass of Extractor or Learner"),
    ],
)
def test_a_slip_in_the_declarations_is_named(base, slip, complaint):
    with pytest.raises(Nonconforming, match=complaint):
        checks_for(type("Slipped", (base,), slip))


def test_one_score_for_all_labels_is_reported():
    class Sums(Sound):
        def score_one(self, x):
            return super().score_one(x).sum()

    with pytest.raises(ValueError, match="must return 2 scores here, not 1"):
        Model(Sums).learn(vectors([[1], [2]]), [0, 1])
