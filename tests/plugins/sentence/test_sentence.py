import shutil
import sys

import pytest

from onlearn.protocol.errors import Invalid
from onlearn.sdk.conformance import checks_for
from onlearn_plugins.sentence.extractor import Sentence
from tests.support.encoders import write_encoder


@pytest.fixture
def folder(tmp_path):
    return write_encoder(tmp_path / "encoder")


@pytest.fixture
def taught(rig, folder):
    rig("create", "m", extractor={"name": "sentence", "model": folder})
    rig(
        "learn_many",
        "m",
        xs=["refund", "parcel", "money"],
        ys=["billing", "post", "billing"],
        ids=list("abc"),
    )
    return rig


def test_it_conforms(folder):
    checks = checks_for(Sentence, {"model": folder})
    assert [check() for check in checks] == [None] * len(checks) != []


def test_words_that_were_never_taught_count_by_their_meaning(taught):
    assert taught("predict_many", "m", xs=["reimburse", "courier", ""])["labels"][:2] == ["billing", "post"]
    assert taught("learn", "m", x="refund", y="billing", id="a")["duplicate"]
    assert "observe" in taught("describe", "m")["abilities"]


def test_replay_and_forget_need_no_network(taught, folder):
    taught("observe", "m", x="delivery", id="d")
    shutil.rmtree(folder)
    taught.restart()
    assert taught("forget", "m", ids=["c"])["forgotten"] == 1
    assert taught("feedback", "m", id="d", y="post")["label"] == "post"
    with pytest.raises(Invalid, match=r"finds no model\.onnx"):
        taught("predict", "m", x="courier")


def test_other_weights_are_refused_until_the_model_is_forked(taught, folder, tmp_path):
    pinned = taught("describe", "m")["extractor"]["weights"]
    write_encoder(tmp_path / "encoder", seed=1)
    taught.restart()
    with pytest.raises(Invalid, match="no longer has the weights"):
        taught("learn", "m", x="courier", y="post")
    taught("fork", "m", to="new", extractor={"name": "sentence", "model": folder})
    assert taught("describe", "new")["extractor"]["weights"] not in (None, pinned)
    assert taught("predict_many", "new", xs=["repay", "courier"])["labels"] == ["billing", "post"]


def test_its_history_teaches_a_model_of_words(taught):
    taught("fork", "m", to="words", extractor="text")
    assert [each["x"] for each in taught("history", "words")["samples"]] == ["refund", "parcel", "money"]


@pytest.mark.parametrize("meaning", ["", "AAAA", "not base64", "é"])
def test_a_damaged_meaning_is_refused(taught, meaning):
    stored = taught("history", "m")["samples"][0]["x"]
    with pytest.raises(Invalid, match="send the text alone"):
        taught("predict", "m", x={**stored, "meaning": meaning})


def test_files_that_are_no_encoder_are_refused(rig, folder, tmp_path):
    (tmp_path / "encoder" / "model.onnx").write_text("<html>")
    with pytest.raises(Invalid, match="not a sentence encoder"):
        rig("create", "m", extractor={"name": "sentence", "model": folder})


@pytest.mark.parametrize("module", ["onnxruntime", "huggingface_hub"])
def test_without_the_extra_the_error_says_how_to_get_it(rig, folder, monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(Invalid, match=r"pip install 'onlearn\[sentence\]'"):
        rig(
            "create",
            "m",
            extractor={"name": "sentence", "model": folder if module == "onnxruntime" else "a/b"},
        )


def test_without_a_network_the_error_offers_a_folder(rig, monkeypatch, tmp_path):
    constants = pytest.importorskip("huggingface_hub.constants")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(Invalid, match="put the two files in a folder"):
        rig("create", "m", extractor="sentence")
