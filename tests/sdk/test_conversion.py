import msgpack
import numpy as np
import pytest

from onlearn.sdk import BadState, Context, Learner, Records, Sparse, Tokens, Unsuitable, Vectors
from onlearn.sdk._assembly import assemble
from onlearn.sdk._pipeline.lesson_order import LabelOrder
from onlearn.sdk._pipeline.pipeline import upgrade
from onlearn.sdk.conformance.comparing import identical, stored
from onlearn_plugins.linear import Perceptron, WidrowHoff
from tests.sdk.teaching import Model, tokens, vectors


class Spy(Learner):
    name = "spy"

    def grow(self, labels):
        pass

    def learn(self, chunk):
        return self.score(chunk.features, chunk.users)

    def score(self, features, users):
        self.saw = features
        return np.ones((len(features), 1))

    def state(self):
        return {}

    def restore(self, state, labels):
        pass

    def memory(self, labels, features=None):
        return 0


def seen(features, *takes, **declared):
    model = Model(type("Spy", (Spy,), {"takes": takes, **declared}), type(features))
    model.learn(features, [0] * len(features))
    return model.learner.learner.saw


def test_a_learner_of_the_extractors_own_kind_gets_the_features_untouched():
    features = Vectors(np.array([[1, np.nan]]), np.array([[2.0, 3.0]]))
    assert identical(seen(features, Sparse, Vectors), features)


def test_vectors_become_records_named_by_position():
    assert seen(vectors([[5, np.nan, 7]]), Records).rows == [{"0": 5, "2": 7}]


def test_records_become_tokens_with_like_numbers_alike():
    made = seen(Records([{"n": 100.0}, {"n": 101.0}, {"n": -100.0}, {"t": ("a", "b", "a")}]), Tokens)
    assert made.hashes[0] == made.hashes[1] != made.hashes[2]
    assert made[3:].counts.tolist() == [2, 1]


def test_records_become_vectors_with_a_column_per_number_and_category():
    rows = seen(Records([{"a": 5.0, "b": "red"}, {"b": "blue", "a": 6.0}]), Vectors).values
    assert rows[:, :4].tolist() == [[5, 0, 1, 0], [6, 0, 0, 1]]
    assert not rows[:, 4:].any()


@pytest.mark.parametrize(("kind", "wanted"), [(Vectors, Tokens), (Tokens, Records)])
def test_a_kind_that_cannot_be_reached_is_refused_with_the_reason(kind, wanted):
    with pytest.raises(Unsuitable, match=f"spy takes {wanted.__name__.lower()}, and {kind.__name__.lower()}"):
        Model(type("Spy", (Spy,), {"takes": (wanted,)}), kind)


def test_regression_needs_the_ability():
    with pytest.raises(Unsuitable, match="perceptron cannot regress"):
        Model(Perceptron, task="regress")


def test_the_scale_follows_the_earlier_samples():
    rows = np.random.default_rng(0).normal(1e9, 3, size=(2000, 1))
    scaled = seen(vectors(rows), Vectors, scaled=True).values
    assert scaled[0] == 0
    assert scaled[1000:] == pytest.approx((rows[1000:] - 1e9) / 3, abs=0.2)


def test_the_scale_follows_a_lasting_change_of_unit():
    rows = np.random.default_rng(0).normal(size=(3000, 1))
    rows[500:] *= 1e6
    assert seen(vectors(rows), Vectors, scaled=True).values[-500:].std() == pytest.approx(1, abs=0.25)


def test_millions_of_tokens_cost_bounded_memory():
    model = Model(WidrowHoff, Tokens, rehearse=False)
    for seed in range(3):
        hashes = np.random.default_rng(seed).integers(1 << 63, size=1_000_000, dtype=np.uint64)
        batch = Tokens(np.arange(101) * 10_000, hashes, np.ones(len(hashes)), np.zeros(len(hashes), np.uint8))
        model.learn(batch, [0, 1] * 50)
    assert len(model.learner.state()["conversion"]["keys"]) <= 1 << 19
    assert model.learner.memory(2) < 20 << 20


class Narrow(WidrowHoff):
    max_columns = 256


def flood(count):
    return Records([{"id": f"id {at}", f"name {at}": 1.0} for at in range(count)])


def test_a_new_field_is_still_learned_once_the_columns_are_full():
    model = Model(Narrow, Records)
    model.learn(flood(3000), [0, 1] * 1500)
    late = Records([{"late": "no"}, {"late": "yes"}] * 100)
    model.learn(late, [0, 1] * 100)
    assert model.predict(late[:2]) == [0, 1]
    assert len(model.own_state["weights"]) <= 257


def test_full_columns_do_not_depend_on_the_chunks_or_a_restore():
    whole, first, second = (Model(Narrow, Records) for _ in range(3))
    whole.learn(flood(400), [0, 1] * 200)
    first.learn(flood(400)[:50], [0, 1] * 25)
    second.learner.restore(stored(first.learner.state()), 2)
    second.labels = 2
    second.learn(flood(400)[50:], [0, 1] * 175)
    assert identical(stored(whole.learner.state()), stored(second.learner.state()))


def test_a_big_batch_of_few_columns_is_foreseen_as_small():
    batch = Records([{"a": float(at), "b": str(at % 3)} for at in range(5000)])
    assert (
        Model(WidrowHoff, Records, rehearse=False).learner.memory(100, batch) - LabelOrder.memory(100)
        < 16_000
    )


def test_state_holds_no_sample_text():
    model = Model(WidrowHoff, Records)
    model.learn(Records([{"secret name": "secret category", "note": ("secret",)}]), [0])
    assert b"secret" not in msgpack.packb(model.learner.state(), default=np.ndarray.tobytes)


@pytest.mark.parametrize(
    "damage",
    [
        lambda keys: np.append(keys, np.uint64(12345)),
        lambda keys: keys[:-1],
        lambda keys: np.full_like(keys, keys[0]),
        lambda keys: keys.astype(np.int64),
    ],
    ids=["longer", "shorter", "repeated", "signed"],
)
def test_columns_that_do_not_fit_the_weights_are_refused(damage):
    model = Model(WidrowHoff, Tokens)
    model.learn(tokens({1: 1, 2: 1}), [0])
    state = stored(model.learner.state())
    state["conversion"]["keys"] = damage(state["conversion"]["keys"])
    with pytest.raises(BadState):
        Model(WidrowHoff, Tokens).learner.restore(state, 1)


@pytest.mark.parametrize("width", [3, 1, -1, 1 << 30, 2.0, None])
def test_a_width_that_does_not_fit_the_weights_is_refused(width):
    model = Model(WidrowHoff)
    model.learn(vectors([[1, 2]]), [0])
    state = stored(model.learner.state())
    state["conversion"]["width"] = width
    with pytest.raises(BadState):
        Model(WidrowHoff).learner.restore(state, 1)


def test_a_plugin_upgrades_only_its_own_part_of_the_state():
    class Renamed(WidrowHoff):
        version = 2

        @classmethod
        def upgrade_state(cls, version, state):
            return {"weights" if name == f"w{version}" else name: array for name, array in state.items()}

    old = Model(WidrowHoff)
    old.learn(vectors([[1, 2], [3, 1], [0, 4]]), [0, 1, 0])
    state = stored(old.learner.state())
    state["learner"]["w1"] = state["learner"].pop("weights")
    new = assemble(Renamed, Renamed.Settings(), Context(Vectors))
    new.restore(upgrade(Renamed, 1, state), 2)
    assert identical(stored(new.state()), stored(old.learner.state()))
