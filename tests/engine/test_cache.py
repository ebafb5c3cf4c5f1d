import pytest

from onlearn.engine.runtime.engine import Budgets
from onlearn.protocol.errors import PluginFailed
from tests.support.plugins import BOOM
from tests.support.rig import Rig


def in_memory(rig):
    return [slot.name for slot in rig.engine.cache.loaded()]


def test_models_load_on_first_use_and_the_least_recently_used_leave(tmp_path):
    with Rig(tmp_path / "data") as rig:
        for name in "abcd":
            rig("create", name, extractor="vector", learner="ledger")
            rig("learn", name, x=[1], y=name)
        rig.budgets = Budgets(memory=rig.engine.cache.used * 7 // 8)
        rig.restart()
        assert [entry["learned"] for entry in rig("models")["models"]] == [1] * 4
        assert in_memory(rig) == []
        for name in "abcad":
            assert rig("predict", name, x=[1], id="waiting")["label"] == name
        assert in_memory(rig) == ["c", "a", "d"]
        assert rig.engine.cache.used <= rig.budgets.memory
        assert rig("feedback", "b", id="waiting", y="b")["seq"] == 2


def test_a_plugin_that_raises_half_way_leaves_the_model_as_it_was(rig, logs):
    rig("create", "m", extractor="vector", learner="ledger")
    rig("predict", "m", x=[BOOM], id="held")
    in_flight = [rig.send("learn", model="m", x=[x], y="ab"[x % 2]) for x in range(20)]
    failing = rig.send(
        "learn_many", model="m", xs=[[1], [2], [BOOM]], ys=["a", "new", "b"], ids=["x", "y", "z"]
    )
    assert rig.reply(failing)["error"]["code"] == "plugin_failed"
    assert all(rig.reply(ref)["ok"] for ref in in_flight)
    rig("create", "twin", extractor="vector", learner="ledger")
    rig("learn_many", "twin", xs=[[x] for x in range(20)], ys=["a", "b"] * 10)
    with pytest.raises(PluginFailed):
        rig("feedback", "m", id="held", y="a")

    assert rig("describe", "m")["held"] == 1
    assert rig("learn", "m", x=[1], y="a", id="x") == rig("learn", "twin", x=[1], y="a", id="x")
    assert isinstance(next(e for e in logs if e["event"] == "plugin_failed")["exc_info"], RuntimeError)
