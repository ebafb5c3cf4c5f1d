"""A model remembers which of its fields hold dates, and which free text."""

import pytest

from onlearn.protocol.errors import Invalid


def test_a_field_of_dates_takes_no_miswritten_one_and_goes_by_its_own_name(rig):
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
    for other in ("2030-13-01", 20300202):
        with pytest.raises(Invalid, match="'due' was learned as a date"):
            rig("predict", "m", x={"due": other})


@pytest.mark.parametrize(("name", "first"), [("duration", "00:00:05"), ("t", 5), ("t", "25:00:00")])
def test_a_short_duration_is_its_seconds(rig, name, first):
    rig("create", "m", extractor="record", learner="knn")
    xs = [{name: first}, *({name: f"00:{minutes:02}:00"} for minutes in range(60))]
    rig("learn_many", "m", xs=xs, ys=[False, *(minutes > 30 for minutes in range(60))])
    assert rig("predict", "m", x={name: "00:45:10"}) == rig("predict", "m", x={name: 2710})
    assert rig("predict", "m", x={name: 2710})["label"] is True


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


@pytest.mark.parametrize("first", [5, "$5.00"])
def test_a_price_is_its_number(rig, first):
    rig("create", "m", extractor="record", learner="logistic")
    prices = [at * 37 % 200 for at in range(100)]
    xs = [{"sum": first}, *({"sum": f"${price}"} for price in prices)]
    rig("learn_many", "m", xs=xs, ys=[False, *(price > 100 for price in prices)])
    rig.restart()
    assert rig("predict", "m", x={"Sum": "190,50 €"}) == rig("predict", "m", x={"sum": 190.5})
    assert rig("predict", "m", x={"sum": "$190.50"})["label"] is True


@pytest.mark.parametrize(
    ("offers", "learner"),
    [
        (["10%", "none at all", "half"], "naive_bayes"),
        (["half", "10%", "20%"], "logistic"),
        (["2030-01-31", "open"], "logistic"),
    ],
)
def test_a_category_like_an_amount_or_a_date_does_not_shut_out_the_others(rig, offers, learner):
    rig("create", "m", extractor="record", learner=learner)
    xs = [{"offer": offer} for offer in offers]
    rig("learn_many", "m", xs=xs * 5, ys=offers * 5)
    assert rig("predict_many", "m", xs=xs) == {"labels": offers}
