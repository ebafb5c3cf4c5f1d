"""An id belongs to one sample, and the extractor says what is the same one."""

import numpy as np
import pytest

from onlearn.protocol.errors import Conflict

MAIL = b"From: ann@example.org\nSubject: Lunch\nMessage-ID: <1@example.org>\n\nFrom noon on?\n"
DELIVERED = b"Received: by mx\r\nX-Spam-Flag: NO\r\n" + MAIL.replace(b"\nFrom n", b"\n>From n").replace(
    b"\n", b"\r\n"
)
CASES = [
    ("record", {"n": 5, "c": "x"}, {"c": "x", "N": "5.0", "gone": None}, {"n": 6, "c": "x"}),
    (
        "vector",
        [0.1, None, 1.7e9 + 1],
        np.array([0.1, np.nan, 1.7e9 + 1], np.float32),
        [0.1, None, 1.7e9 + 2],
    ),
    ("text", "good morning", "Good  morning", "good evening"),
    ("mail", MAIL, DELIVERED, MAIL.replace(b"noon", b"one")),
    ("mail", b"Urgent: call me", b"Received: by mx\nUrgent: call me\n", b"Urgent: pay me"),
]


@pytest.mark.parametrize(("extractor", "x", "copy", "other"), CASES, ids=range(len(CASES)))
def test_an_id_that_returns_with_another_sample_is_a_conflict(rig, extractor, x, copy, other):
    rig("create", "m", extractor=extractor, learner="naive_bayes")
    rig("learn", "m", x=x, y="ham", id="1")
    rig.restart()
    for op, fields in (
        ("learn", {"x": other, "y": "ham", "id": "1"}),
        ("learn", {"x": other, "y": "spam", "id": "1"}),
        ("predict", {"x": other, "id": "1"}),
        ("predict_many", {"xs": [x, other], "ids": ["2", "1"]}),
        ("learn_many", {"xs": [x, other], "ys": ["ham"] * 2, "ids": ["2", "1"]}),
        ("learn_many", {"xs": [x, other], "ys": ["ham"] * 2, "ids": ["2", "2"]}),
    ):
        with pytest.raises(Conflict, match="new id") as refusal:
            rig(op, "m", **fields)
        assert refusal.value.details["index"] == ("xs" in fields)
    described = rig("describe", "m")
    assert (described["seq"], described["held"]) == (1, 0)

    assert rig("predict", "m", x=copy, id="1")["label"] == "ham"
    assert rig("learn", "m", x=copy, y="ham", id="1")["duplicate"]
    assert rig("learn", "m", x=copy, y="spam", id="1")["corrected"]
