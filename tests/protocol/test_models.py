"""plugins, models, create, configure, describe, snapshot and drop."""

import pytest

from tests.protocol.raw import NOTES, Model, columns, unique

GIB = 1 << 30
ON_A_MODEL = {
    "describe": {},
    "configure": {"paused": True},
    "drop": {},
    "snapshot": {},
    "learn": {"x": "word", "y": "a"},
    "predict": {"x": "word"},
    "append": {"id": "one", "x": "word"},
    "feedback": {"id": "one", "y": "a"},
    "learn_many": {"xs": ["word"], "ys": ["a"]},
    "predict_many": {"xs": ["word"]},
    "feedback_many": {"ids": ["one"], "ys": ["a"]},
    "discard": {"id": "one"},
    "held": {},
    "history": {},
}


def test_plugins_lists_each_with_a_summary_and_a_schema(client):
    reply = client.ok("plugins")
    assert {plugin["name"] for plugin in reply["extractors"]} >= {"vector", "record", "text", "mail", "ink"}
    assert {plugin["name"] for plugin in reply["learners"]} >= {
        "widrow_hoff",
        "perceptron",
        "backprop",
        "naive_bayes",
    }
    for plugin in reply["extractors"] + reply["learners"]:
        assert plugin["summary"]
        assert plugin["settings"]["type"] == "object"


def test_describe_fills_in_every_setting_of_the_schema(client):
    schemas = {plugin["name"]: plugin["settings"] for plugin in client.ok("plugins")["learners"]}
    described = client.model(
        {"name": "vector", "resample": 4}, {"name": "backprop", "hidden": [3]}
    ).describe()
    assert described["extractor"] == {"name": "vector", "resample": 4}
    assert described["learner"].keys() == {"name", *schemas["backprop"]["properties"]}
    assert (described["learner"]["name"], described["learner"]["hidden"]) == ("backprop", [3])


def test_a_new_model_is_empty_and_has_the_default_options(client):
    described = client.model().describe()
    expected = {"task": "classify", "labels": [], "learned": 0, "seq": 0, "oldest": 0, "paused": False}
    assert {field: described[field] for field in expected} == expected
    assert described["losses"] is None
    assert described["history"] == {"samples": 1_000_000, "bytes": GIB, "days": None}
    assert described["hold"] == {"samples": 1_000_000, "bytes": GIB, "days": 30}


@pytest.mark.parametrize(
    ("extractor", "x"),
    [("vector", [1, 2]), ("record", {"a": 1}), ("text", "a"), ("mail", b"\na"), ("ink", [[[0, 0], [1, 1]]])],
)
def test_each_extractor_works_with_the_learner_that_it_recommends(client, extractor, x):
    model = Model(client, unique())
    model.create(extractor=extractor)
    model.learn(x=x, y="only")
    assert model.predict(x=x)["scores"] == [["only", pytest.approx(1)]]


def test_create_again_is_harmless_when_it_agrees_with_what_it_names(client):
    model = client.taught(learner={"name": "naive_bayes", "smoothing": 0.5})
    before = model.everything()
    for fields in (
        {"extractor": "text"},
        {"extractor": {"name": "text"}, "learner": "naive_bayes", "task": "classify"},
        {"extractor": "text", "learner": {"name": "naive_bayes", "smoothing": 0.5}},
        {"extractor": before[0]["extractor"], "learner": before[0]["learner"]},
    ):
        assert model.create(**fields)["created"] is False
    assert model.everything() == before


@pytest.mark.parametrize(
    "fields",
    [
        {"extractor": "record"},
        {"extractor": {"name": "vector", "resample": 3}},
        {"extractor": "vector", "learner": "perceptron"},
        {"extractor": "vector", "learner": {"name": "widrow_hoff", "rate": 0.123}},
        {"extractor": "vector", "task": "regress"},
    ],
)
def test_create_again_with_a_difference_is_a_conflict(client, fields):
    model = client.model("vector", "widrow_hoff")
    assert model.name in model.refused("conflict", "create", **fields)["message"]


@pytest.mark.parametrize(
    ("fields", "code", "hint"),
    [
        ({}, "invalid", "extractor"),
        ({"extractor": "vectr"}, "unknown_plugin", "'vector'"),
        ({"extractor": "text", "learner": "naive_bays"}, "unknown_plugin", "'naive_bayes'"),
        ({"extractor": {"resample": 3}}, "invalid", "name"),
        ({"extractor": {"name": "vector", "resampel": 3}}, "invalid", "'resample'"),
        ({"extractor": "text", "learner": {"name": "naive_bayes", "smooting": 1}}, "invalid", "'smoothing'"),
        ({"extractor": "text", "learner": {"name": "naive_bayes", "smoothing": "a"}}, "invalid", "smoothing"),
        ({"extractor": "text", "learner": {"name": "naive_bayes", "smoothing": -1}}, "invalid", "smoothing"),
        ({"extractor": "text", "task": "rank"}, "invalid", "task"),
        ({"extractor": "text", "seed": 0.5}, "invalid", "seed"),
        ({"extractor": "text", "history": {"sample": 5}}, "invalid", "'samples'"),
        ({"extractor": "vector", "learner": "perceptron", "task": "regress"}, "invalid", "cannot regress"),
    ],
)
def test_a_bad_create_says_why_and_makes_nothing(client, fields, code, hint):
    name = unique()
    assert hint in client.refused(code, "create", model=name, **fields)["message"]
    client.refused("unknown_model", "describe", model=name)


def test_the_seed_decides_what_is_random(client):
    def opinions(seed):
        model = client.model("vector", "backprop", seed=seed)
        model.learn_many(xs=[[0, 1], [1, 0], [1, 1], [0, 0]] * 20, ys=[1, 1, 0, 0] * 20)
        return model.opinions([[0.2, 0.9]])

    assert opinions(1) == opinions(1) != opinions(2)


@pytest.mark.parametrize("start", ["../../", "/", "模型 🙂", "é" * 224])
def test_any_text_is_a_name_and_never_a_path(client, shared_daemon, start):
    tail = unique()
    name = start + tail
    model = Model(client, name)
    model.create(extractor="text")
    model.learn(x="word", y="a", id=name, user=name)
    model.snapshot()
    (sample,) = model.history()["samples"]
    assert sample["id"] == sample["user"] == client.ok("models", prefix=name)["models"][0]["model"] == name
    assert not list(shared_daemon.folder.parent.rglob(f"*{tail}*"))


@pytest.mark.parametrize("name", ["", "x" * 257, "a\nb", "a\0", "a\x7f", "a\x85", 7, b"bytes"])
def test_names_ids_and_users_are_short_text_without_control_characters(client, name):
    assert "model" in client.refused("invalid", "create", model=name, extractor="text")["message"]
    model = client.model()
    for field in ("id", "user"):
        assert field in model.refused("invalid", "learn", x="word", y="a", **{field: name})["message"]


@pytest.mark.parametrize("op", ON_A_MODEL)
def test_an_operation_needs_a_model_that_exists(client, op):
    assert "nowhere" in client.refused("unknown_model", op, model="nowhere", **ON_A_MODEL[op])["message"]
    assert "model" in client.refused("invalid", op, **ON_A_MODEL[op])["message"]


def test_models_are_listed_by_name_in_pages(client):
    prefix = unique()
    for tail in "cadb":
        client.ok("create", model=prefix + tail, extractor="text")
    client.ok("learn_many", model=prefix + "b", **columns(NOTES))
    client.ok("configure", model=prefix + "b", paused=True)

    def page(**fields):
        reply = client.ok("models", prefix=prefix, **fields)
        return "".join(entry["model"].removeprefix(prefix) for entry in reply["models"]), reply["more"]

    assert page() == page(limit=4) == ("abcd", False)
    assert page(limit=3) == ("abc", True)
    assert page(after=prefix + "a", limit=2) == ("bc", True)
    assert page(after=prefix + "bb") == ("cd", False)
    assert page(after=prefix + "d") == ("", False)
    (entry,) = client.ok("models", prefix=prefix + "b")["models"]
    assert entry.items() >= {"model": prefix + "b", "status": "ready", "learned": 6, "seq": 7}.items()


def test_configure_changes_only_the_options_that_it_names(client):
    model = client.model(history={"days": 7}, hold={"samples": 9}, losses=[["bin", "ham", 9]])
    model.configure(history={"samples": 50})
    described = model.describe()
    assert described["history"] == {"samples": 50, "bytes": GIB, "days": 7}
    assert described["hold"] == {"samples": 9, "bytes": GIB, "days": 30}
    assert (described["losses"], described["seq"]) == ([["bin", "ham", 9]], 1)
    model.configure(history={"days": None}, losses=None)
    described = model.describe()
    assert (described["history"]["days"], described["losses"], described["seq"]) == (None, None, 2)


@pytest.mark.parametrize(
    "fields", [{"paused": 1}, {"hold": {"samples": -1}}, {"history": 5}, {"losses": [["bin", "ham"]]}]
)
def test_a_bad_option_is_named_and_spoils_the_good_ones(client, fields):
    error = client.model().refused("invalid", "configure", **{"paused": True, **fields})
    assert next(iter(fields)) in error["message"]


def test_a_paused_model_predicts_and_holds_but_does_not_learn(client):
    model = client.taught()
    model.configure(paused=True)
    assert model.predict(x="cheap pills", id="one")["label"] == "spam"
    for op in ("learn", "learn_many", "feedback", "feedback_many"):
        assert "configure" in model.refused("paused", op, **ON_A_MODEL[op])["message"]
    model.refused("paused", "feedback", id="n0", y=None)
    model.configure(paused=False)
    assert model.feedback(id="one", y="spam")["seq"] == len(NOTES) + 3


def test_a_snapshot_gives_seq_and_changes_no_answer(client):
    assert client.model().snapshot()["seq"] == 0
    model = client.taught()
    before = model.opinions(), model.history()
    assert model.snapshot()["seq"] == model.snapshot()["seq"] == len(NOTES)
    assert (model.opinions(), model.history()) == before


def test_a_dropped_model_is_gone_and_its_name_starts_afresh(client):
    model, bystander = client.taught(), client.taught()
    model.predict(x="word", id="waiting")
    model.drop()
    client.refused("unknown_model", "predict", model=model.name, x="word")
    assert client.ok("models", prefix=model.name)["models"] == []
    assert model.create(extractor="text")["created"] is True
    assert model.describe()["seq"] == 0
    assert model.history()["samples"] == model.held()["samples"] == []
    for id in ("n0", "waiting"):
        model.refused("unknown_id", "feedback", id=id, y="spam")
    assert bystander.describe()["learned"] == len(NOTES)
