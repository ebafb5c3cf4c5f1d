"""Each limit is a setting, and holds to the unit."""

import io

import numpy as np
import pytest

from onlearn.protocol.errors import TooLarge
from onlearn.protocol.limits import Limits
from onlearn.store.lessons import encode
from tests.support.rig import Rig, export, import_


def nested(depth):
    return [nested(depth - 1)] if depth else 1


def picture(pixels):
    from PIL import Image

    file = io.BytesIO()
    Image.new("L", (pixels, 1)).save(file, "PNG")
    return file.getvalue()


def padded(size):
    """The fields of a `predict` of exactly that many bytes."""
    bare = len(encode({"op": "predict", "ref": 1, "model": "m", "x": "a" * 1000}))
    return {"op": "predict", "x": "a" * (1000 + size - bare)}


CASES = {
    "request_bytes": (2000, "text", padded),
    # A map, its four keys, their values, and the numbers.
    "request_values": (100, "vector", lambda n: {"op": "predict", "x": [1] * (n - 9)}),
    "batch_samples": (5, "vector", lambda n: {"op": "learn_many", "xs": [[1]] * n, "ys": ["a"] * n}),
    "batch_numbers": (
        7,
        {"name": "vector", "resample": 1},
        lambda n: {"op": "predict_many", "xs": [[1, 2]] * n},
    ),
    "labels": (3, "vector", lambda n: {"op": "learn_many", "xs": [[1]] * n, "ys": list(range(n))}),
    "vector_numbers": (10, "vector", lambda n: {"op": "learn", "x": np.ones(n), "y": "a"}),
    "drawing_points": (
        10,
        "ink",
        lambda n: {"op": "predict", "x": [[[0, 0]], [[i, i] for i in range(n - 1)]]},
    ),
    "image_pixels": (100, "pixels", lambda n: {"op": "learn", "x": picture(n), "y": "a"}),
}


@pytest.mark.parametrize("name", CASES)
def test_a_request_at_the_limit_is_served_and_one_past_it_changes_nothing(tmp_path, name):
    limit, extractor, request = CASES[name]
    with Rig(tmp_path / "data", limits=Limits(**{name: limit})) as rig:
        rig("create", "m", extractor=extractor, learner="ledger")
        with pytest.raises(TooLarge):
            rig(model="m", **request(limit + 1))
        assert rig("describe", "m")["seq"] == 0
        rig(model="m", **request(limit))


def test_depth_models_memory_and_imports_have_limits_too(tmp_path):
    with Rig(tmp_path / "data", limits=Limits(request_depth=6, models=2)) as rig:
        for name in "ab":
            rig("create", name, extractor="vector", learner={"name": "widrow_hoff", "rehearse": False})
        for op, fields in [("create", {"extractor": "vector"}), ("import", {"transfer": "t", "data": b""})]:
            with pytest.raises(TooLarge, match="2 models"):
                rig(op, "c", **fields)
        with pytest.raises(TooLarge, match="2 models"):
            rig("fork", "a", to="c")
        outcomes = [rig.reply(rig.send("predict", model="a", x=nested(depth))) for depth in (5, 6)]
        assert [reply["error"]["code"] for reply in outcomes] == ["invalid", "too_large"]

        rig("learn", "a", x=np.ones(1000), y=0)
        memory, file = rig("describe", "a")["memory"], export(rig, "a")
        rig.engine.limits = Limits(model_bytes=memory - 1)
        with pytest.raises(TooLarge, match="memory"):
            rig("learn", "a", x=np.ones(1000), y=0)
        rig.engine.limits = Limits(model_bytes=memory, import_bytes=len(file) - 1)
        rig("learn", "a", x=np.ones(1000), y=0)
        with pytest.raises(TooLarge, match="an import"):
            import_(rig, "c", file)
        rig.engine.limits = Limits(import_bytes=len(file))
        import_(rig, "c", file)


def test_a_new_models_bounds_are_settings(tmp_path):
    with Rig(tmp_path / "data", limits=Limits(history_days=7, history_bytes=1000, hold_samples=2)) as rig:
        rig("create", "m", extractor="vector", learner="ledger", history={"samples": 5})
        rig("predict_many", "m", xs=[[1]] * 3, ids=["a", "b", "c"])
        described = rig("describe", "m")
    assert described["history"] == {"samples": 5, "bytes": 1000, "days": 7}
    assert (described["held"], described["held_expired"]) == (2, 1)


def test_a_lower_limit_leaves_stored_samples_alone(rig):
    rig("create", "m", extractor="vector", learner="ledger")
    rig("learn", "m", x=[1] * 20, y="a")
    rig.limits = Limits(vector_numbers=10)
    rig.restart()
    assert rig("describe", "m")["learned"] == 1


def test_settings_that_would_make_a_huge_model_are_refused_at_once(rig):
    endless, wide = "perceptron", "perceptron"
    for _ in range(12):
        endless = {"name": "one_vs_rest", "learner": endless}
    for _ in range(3):
        wide = {"name": "bagging", "members": 100, "learner": wide}
    for learner in (endless, wide):
        with pytest.raises(TooLarge):
            rig("create", "m", extractor="vector", learner=learner)
    rig("create", "m", extractor={"name": "vector", "resample": 1_000_000}, learner="ledger")
    with pytest.raises(TooLarge, match="at most 16 at a time"):
        rig("predict_many", "m", xs=[[1]] * 60_000)


def test_a_small_request_cannot_ask_for_a_huge_reply(rig):
    rig("create", "long", extractor="vector", learner="ledger")
    rig("learn_many", "long", xs=[[1]] * 64, ys=[f"{number:1000}" for number in range(64)])
    assert len(rig("predict_many", "long", xs=[[1]] * 10, top=64)["scores"]) == 10
    with pytest.raises(TooLarge, match="lower `top`"):
        rig("predict_many", "long", xs=np.ones((6000, 1)), top=64)
    rig("create", "new", extractor="vector", learner="ledger")
    with pytest.raises(TooLarge, match="lower `top`"):
        rig("learn_many", "new", xs=np.ones((5000, 1)), ys=np.arange(5000), top=5000)
