"""A model remembers which of its fields hold dates, and which free text."""

import pytest

from onlearn.protocol.errors import Invalid


def test_a_field_of_dates_takes_nothing_else_and_goes_by_its_own_name(rig):
    rig("create", "m", extractor="record", learner="logistic")
    days = [f"2030-01-{day:02}" for day in range(1, 29)] * 3
    rig(
        "learn_many", "m", xs=[{"due": day} for day in days], ys=[int(day[-2:]) % 7 in (5, 6) for day in days]
    )
    assert rig("predict_many", "m", xs=[{"Due": "2 Feb 2030"}, {"due": "2030-02-05"}])["labels"] == [
        True,
        False,
    ]
    assert rig("predict", "m", x={"due": "NA"}) == rig("predict", "m", x={})
    assert rig("predict", "m", x={"paid": "2030-02-02"})["unknown_fields"] == ["paid"]
    for other in ("soon", 20300202):
        with pytest.raises(Invalid, match="'due' was learned as a date"):
            rig("predict", "m", x={"due": other})


def test_a_word_or_two_in_a_field_of_sentences_are_words_also_after_a_restart(rig):
    rig("create", "m", extractor="record", learner="naive_bayes")
    xs = [{"body": "I think that I have lost my card"}, {"body": "please send me a refund for this order"}]
    rig("learn_many", "m", xs=xs, ys=["card", "refund"])
    for _ in range(2):
        assert rig("predict_many", "m", xs=[{"body": "Card lost!"}, {"body": "Refund"}])["labels"] == [
            "card",
            "refund",
        ]
        rig.restart(crash=False)
