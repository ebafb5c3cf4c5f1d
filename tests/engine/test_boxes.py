"""A request's `box` stays with its samples."""

import numpy as np
import pytest

from onlearn.protocol.errors import Invalid, Unsupported

BOX = [200, 200]
LARGE = [[[58, 36], [103, 147], [139, 33]]]
SMALL = [[[80.5, 91.5], [103, 147], [121, 90]]]


@pytest.fixture
def taught(rig):
    rig("create", "m", extractor={"name": "ink", "box": [1, 1]})
    rig("learn_many", "m", xs=np.array([LARGE, SMALL]), ys=["V", "v"], box=BOX)
    return rig


def test_the_same_ink_is_large_in_one_box_and_small_in_another(taught):
    assert taught("predict", "m", x=LARGE, box=BOX)["label"] == "V"
    assert taught("predict", "m", x=LARGE, box=[-100, -147, 400, 400])["label"] == "v"
    own = {"strokes": LARGE, "box": [-100, -147, 400, 400]}
    assert taught("predict_many", "m", xs=[LARGE, own], box=BOX)["labels"] == ["V", "v"]


def test_held_drawings_and_replays_keep_it(taught):
    taught("predict", "m", x=LARGE, box=[400, 400], id="a")
    taught("feedback", "m", id="a", y="high")
    taught("learn", "m", x=LARGE, y="low", box=[0, -250, 400, 400], id="b")
    assert taught("history", "m", ids=["a"])["samples"][0]["x"] == {"strokes": LARGE, "box": [400, 400]}
    before = taught("predict", "m", x=LARGE, box=[390, 390], explain=True)
    assert before["label"] == "high"
    taught.restart()
    assert taught("predict", "m", x=LARGE, box=[390, 390], explain=True) == before


@pytest.mark.parametrize("extractor", ["ink", "ink_grid", "ink_angles", "ink_line"])
def test_every_model_of_ink_takes_one_and_refuses_a_bad_one(rig, extractor):
    rig("create", "m", extractor=extractor)
    points = [[{"x": x, "y": y, "time": 5, "pressure": 0.4} for x, y in LARGE[0]]]
    assert rig("predict", "m", x=points, box=BOX) == rig("predict", "m", x=LARGE)
    with pytest.raises(Invalid, match="`box` must be"):
        rig("learn", "m", x=LARGE, y="V", box=[0, 200])


def test_another_model_refuses_it(rig):
    rig("create", "m", extractor="record")
    with pytest.raises(Unsupported, match="`box` is for drawings"):
        rig("learn", "m", x={"a": 1}, y="a", box=BOX)


def test_a_drawing_in_pieces_has_the_last_box_that_came(taught):
    points = [[{"x": x, "y": y, "time": 5, "pressure": 0.4} for x, y in LARGE[0]]]
    assert taught("append", "m", id="a", x=[], box=BOX)["label"] is None
    assert taught("append", "m", id="a", x=points, at=0, box=BOX)["label"] == "V"
    assert taught("append", "m", id="a", x=[], box=[-100, -147, 400, 400])["label"] == "v"
    assert taught("append", "m", id="a", at=1)["label"] == "V"
    taught("append", "m", id="a", x=[[[150, 147]]])
    taught.restart(crash=False)
    taught("feedback", "m", id="a", y="V.")
    [lesson] = taught("history", "m", ids=["a"])["samples"]
    assert lesson["x"] == {"strokes": [*points, [[150, 147]]], "box": BOX}
