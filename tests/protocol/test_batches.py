import random

import pytest
from pytest import approx

from tests.protocol.raw import NOTES, PROBES, columns, packed

SAMPLES = {
    "vector": lambda rng, y: [rng.gauss(y, 1), rng.gauss(-y, 1) * 100],
    "record": lambda rng, y: {f"f{rng.randrange(3)}": rng.gauss(y, 1), "kind": f"k{y + rng.randrange(2)}"},
    "text": lambda rng, y: " ".join(f"w{y + rng.randrange(6)}" for _ in range(4)),
}


def stream(extractor, count):
    """New labels keep appearing, so that some first come in the middle of a batch."""
    rng = random.Random(0)
    ys = [rng.randrange(2 + number // 15) for number in range(count)]
    return [SAMPLES[extractor](rng, y) for y in ys], ys, [rng.choice([0.5, 1, 2]) for _ in ys]


@pytest.mark.parametrize("learner", ["widrow_hoff", "perceptron", "backprop", "naive_bayes"])
@pytest.mark.parametrize("extractor", SAMPLES)
def test_batches_and_pipelines_give_what_single_lessons_give(dealer, extractor, learner):
    xs, ys, weights = stream(extractor, 50)
    single, batched, pipelined = (dealer.model(extractor, learner, seed=1) for _ in range(3))
    lessons = [{"x": x, "y": y, "weight": weight} for x, y, weight in zip(xs, ys, weights, strict=True)]
    expected = [single.learn(**lesson) for lesson in lessons]
    replies = dealer.pipeline([{"op": "learn", "model": pipelined.name, **lesson} for lesson in lessons])
    labels = []
    for cut in (slice(0, 20), slice(20, 21), slice(21, 50)):
        reply = batched.learn_many(xs=xs[cut], ys=ys[cut], weights=weights[cut])
        assert reply["seq"] == cut.stop
        labels += reply["labels"]
    assert labels == [reply["label"] for reply in replies] == [reply["label"] for reply in expected]
    assert [dict(reply["scores"]) for reply in replies] == [approx(dict(one["scores"])) for one in expected]
    assert batched.opinions(xs) == pipelined.opinions(xs) == single.opinions(xs)
    assert batched.describe()["labels"] == single.describe()["labels"]
    assert batched.describe()["metrics"]["log_loss"] == approx(single.describe()["metrics"]["log_loss"])


@pytest.mark.parametrize("learner", ["widrow_hoff", "backprop"])
def test_a_regression_batch_gives_what_single_lessons_give(client, learner):
    xs, ys, _ = stream("vector", 20)
    single, batched = (client.model("vector", learner, task="regress", seed=1) for _ in range(2))
    expected = [single.learn(x=x, y=y)["value"] for x, y in zip(xs, ys, strict=True)]
    assert batched.learn_many(xs=xs, ys=ys)["values"] == approx(expected)
    assert batched.predict_many(xs=xs)["values"] == approx([single.predict(x=x)["value"] for x in xs])


def test_predict_many_gives_scores_only_with_top(client):
    model = client.taught()
    singles = [model.predict(x=x, top=2) for x in PROBES]
    plain, scored = model.predict_many(xs=PROBES), model.predict_many(xs=PROBES, top=2)
    assert plain["labels"] == scored["labels"] == [single["label"] for single in singles]
    assert "scores" not in plain
    assert list(map(dict, scored["scores"])) == [approx(dict(single["scores"])) for single in singles]
    untaught = client.model().predict_many(xs=["a", "b"], top=2)
    assert (untaught["labels"], untaught["scores"]) == ([None, None], [[], []])


def test_ids_that_repeat_within_a_batch_act_as_they_would_one_by_one(client):
    lessons = [
        ("cheap gold", "spam", "a"),
        ("cheap gold", "spam", "a"),
        ("noon again", "ham", None),
        ("cheap gold", "ham", "a"),
        ("cheap pills for sale", "bill", "n0"),
        ("lunch at noon", "ham", "n1"),
        ("last invoice", "bill", "b"),
    ]
    single, batched = client.taught(), client.taught()
    expected = [single.learn(x=x, y=y, id=id) for x, y, id in lessons]
    xs, ys, ids = zip(*lessons, strict=True)
    reply = batched.learn_many(xs=xs, ys=ys, ids=ids)
    assert reply["seq"] == expected[-1]["seq"] == len(NOTES) + 5
    assert [reply["labels"][new] for new in (0, 2, 6)] == [expected[new]["label"] for new in (0, 2, 6)]
    assert len(reply["labels"]) == len(lessons)
    assert batched.opinions() == single.opinions()
    assert batched.counts() == single.counts() == {"spam": 1, "ham": 4, "bill": 4}


def test_feedback_many_labels_what_it_knows_and_lists_the_rest(client):
    single, batched = client.taught(), client.taught()
    for model in (single, batched):
        model.predict_many(xs=PROBES, ids=["a", "b", None, "c"])
    for id, y, weight in [
        ("b", "bill", 2),
        ("a", "ham", 1),
        ("n0", "ham", 1),
        ("n1", "ham", 1),
        ("n2", None, 1),
    ]:
        single.feedback(id=id, y=y, weight=weight)
    reply = batched.feedback_many(
        ids=["b", "lost", "a", "n0", "n1", "n2", "gone"],
        ys=["bill", "stray", "ham", "ham", "ham", None, "ham"],
        weights=[2, 1, 1, 1, 1, 1, 1],
    )
    assert (reply["seq"], reply["missing"]) == (len(NOTES) + 4, ["lost", "gone"])
    assert batched.opinions() == single.opinions()
    assert batched.describe()["labels"] == single.describe()["labels"]
    assert batched.held_ids() == ["c"]


def test_one_bad_label_refuses_all_of_feedback_many(client):
    model = client.taught()
    model.predict(x="word", id="a")
    assert (
        model.refused("invalid", "feedback_many", ids=["lost", "a", "n0"], ys=["ham", "ham", 7])["index"] == 2
    )


def test_a_refused_batch_leaves_no_trace_in_what_is_learned_next(client):
    model, twin = client.taught(), client.taught()
    model.refused("invalid", "learn_many", xs=["new words", 7], ys=["new label", "ham"], ids=["a", "b"])
    for each in (model, twin):
        assert "duplicate" not in each.learn(x="words", y="ham", id="a")
    assert model.opinions() == twin.opinions()


def test_the_index_points_into_a_packed_batch_too(client):
    model = client.model("vector", "widrow_hoff")
    xs = packed("float32", [[1, 2], [3, 4], [5, float("inf")], [7, 8]])
    assert model.refused("invalid", "learn_many", xs=xs, ys=[0, 1, 0, 1])["index"] == 2


@pytest.mark.parametrize(
    ("op", "fields", "named"),
    [
        ("learn_many", {"xs": ["a", "b"], "ys": ["a"]}, "ys"),
        ("learn_many", {"xs": ["a"], "ys": ["a"], "ids": ["1", "2"]}, "ids"),
        ("learn_many", {"xs": ["a"], "ys": ["a"], "weights": []}, "weights"),
        ("learn_many", {"xs": {"a": 1}, "ys": ["a"]}, "xs"),
        ("learn_many", {"xs": ["a"], "ys": packed("int32", [[1, 2]])}, "ys"),
        ("predict_many", {"xs": ["a", "b"], "ids": ["1"]}, "ids"),
        ("feedback_many", {"ids": ["1"], "ys": ["a", "b"]}, "ys"),
    ],
)
def test_columns_that_do_not_line_up_are_named(client, op, fields, named):
    assert named in client.model().refused("invalid", op, **fields)["message"]


def test_an_empty_batch_does_nothing(client):
    model = client.taught()
    before = model.everything()
    assert model.learn_many(**columns([]))["labels"] == model.predict_many(xs=[])["labels"] == []
    assert model.feedback_many(ids=[], ys=[])["missing"] == []
    assert model.everything() == before
