"""Records are read by what the model has learned of their fields, as files are."""

import pytest

from onlearn.protocol.errors import Invalid


@pytest.fixture(params=["auto", "logistic", "naive_bayes", "knn", "tree"])
def ask(rig, request):
    rig("create", "m", extractor="record", learner=request.param)
    amounts = [at * 37 % 200 for at in range(200)]
    rig(
        "learn_many",
        "m",
        xs=[{"amount": x} for x in amounts],
        ys=["high" if x >= 150 else "low" for x in amounts],
    )
    return lambda x: rig("predict", "m", x=x)


def test_a_number_in_quotes_or_under_another_spelling_is_that_number(ask):
    expected = ask({"amount": 190})
    assert expected["label"] == "high"
    for x in ({"amount": "190.00"}, {"Amount": 190}, {" AMOUNT_": " 1.9e2"}, {"amount": "１９０"}):
        assert ask(x) == expected


def test_a_sample_with_no_known_field_gets_the_prior_and_names_the_others(ask):
    for x, unknown in (({"price": 190}, ["price"]), ({}, None), ({"amount": "NA"}, None)):
        reply = ask(x)
        assert (reply["scores"], reply.get("unknown_fields")) == ([["low", 0.75], ["high", 0.25]], unknown)
    reply = ask({"Amount": 3, "amount": 190})
    assert (reply["label"], reply["unknown_fields"]) == ("high", ["Amount"])


def test_one_first_lesson_in_quotes_does_not_make_a_field_text_for_good(rig):
    amounts = [at * 37 % 200 for at in range(200)]
    xs = [{"amount": "19.90"}, *({"amount": x if x % 2 else f"{x}.00"} for x in amounts)]
    rig("create", "m", extractor="record")
    rig("learn_many", "m", xs=xs, ys=[False, *(x >= 150 for x in amounts)])
    for _ in range(2):
        for quoted, number in (("190.50", 190.5), ("1,900,000", 1.9e6)):
            assert rig("predict", "m", x={"amount": quoted}) == rig("predict", "m", x={"amount": number})
        assert rig("predict", "m", x={"amount": "190.50"})["label"] is True
        rig.restart(crash=False)


@pytest.mark.parametrize("text", ["many", "1,234", "1e999", "12 kg"])
def test_other_text_in_a_field_of_numbers_is_refused_whole(rig, text):
    rig("create", "m", extractor="record")
    with pytest.raises(Invalid, match="'n' was learned as a number") as refusal:
        rig("learn_many", "m", xs=[{"n": "NA"}, {"n": 1}, {"n": text}], ys=["a", "b", "a"])
    assert refusal.value.details["index"] == 2
    rig("learn", "m", x={"n": "few"}, y="a")
    rig("learn", "m", x={"n": text}, y="a")
    assert rig("describe", "m")["learned"] == 2


@pytest.mark.parametrize("learner", ["auto", "naive_bayes", "knn", "tree"])
def test_numbers_that_always_come_in_quotes_are_learned_as_those_without(rig, learner):
    amounts, asked = [at * 37 % 200 + 0.25 for at in range(200)], [3.5, 149, 152.5, 900]
    scores = []
    for name, form in ("plain", float), ("quoted", "{:.2f}".format):
        rig("create", name, extractor="record", learner=learner, seed=1)
        rig("learn_many", name, xs=[{"sum": form(x)} for x in amounts], ys=[x >= 150 for x in amounts])
        rig.restart()
        scores.append(rig("predict_many", name, xs=[{"sum": form(x)} for x in asked], top=2))
    assert scores[0] == scores[1]


def test_whole_numbers_in_quotes_count_as_quantities_and_as_codes(rig):
    ages, lines = [at * 37 % 50 * 2 for at in range(300)], [at % 3 + 1 for at in range(300)]
    for name, values, ys in (
        ("age", ages, [age > 50 for age in ages]),
        ("line", lines, [line == 2 for line in lines]),
    ):
        rig("create", name, extractor="record", learner="logistic")
        reply = rig("learn_many", name, xs=[{name: str(value)} for value in values], ys=ys)
        assert "@" not in str(reply)
    for snapshots in (False, True):
        rig.restart(crash=not snapshots)
        for form in (str, int):
            assert rig("predict_many", "age", xs=[{"age": form(n)} for n in (9, 91)])["labels"] == [0, 1]
            assert rig("predict_many", "line", xs=[{"Line": form(n)} for n in (1, 2, 3)])["labels"] == [
                0,
                1,
                0,
            ]


def test_an_apostrophe_keeps_a_number_a_category_and_a_doubtful_comma_is_refused(rig):
    rig("create", "m", extractor="record", learner="naive_bayes")
    rig("learn_many", "m", xs=[{"version": "'3.1"}, {"version": "3.10"}] * 3, ys=["old", "new"] * 3)
    assert rig("predict_many", "m", xs=[{"version": "3.1"}, {"version": "'3.10"}])["labels"] == ["old", "new"]
    with pytest.raises(Invalid, match="decimals or thousands"):
        rig("learn", "m", x={"sum": "1,234"}, y="old")


def test_a_model_that_does_not_recognise_keeps_quoted_numbers_as_categories(rig):
    rig("create", "m", extractor={"name": "record", "recognise": False}, learner="naive_bayes")
    rig("learn_many", "m", xs=[{"n": "3.1"}, {"n": "3.10"}, {"n": "'3.1"}], ys=["a", "b", "c"])
    assert rig("predict_many", "m", xs=[{"n": "3.10"}, {"n": "'3.1"}])["labels"] == ["b", "c"]


def test_a_batch_its_single_lessons_and_a_replay_read_alike(rig):
    clean = [{"n": at, "code": f"0{at % 2}"} for at in range(12)]
    given = [clean[0], *({"N": str(x["n"]), "Code": x["code"]} for x in clean[1:])]
    ys = [x["n"] * 2.0 for x in clean]
    for name in ("clean", "batch", "singles"):
        rig("create", name, extractor="record", task="regress")
    rig("learn_many", "clean", xs=clean, ys=ys)
    assert rig("learn_many", "batch", xs=[*given, {"z": 1}], ys=[*ys, 0.0])["remarks"] == {
        "unknown_fields": [None] * 12 + [["z"]]
    }
    rig("rollback", "batch", to=12)
    for x, y in zip(given, ys, strict=True):
        rig("learn", "singles", x=x, y=y)
    rig.restart()
    answers = [
        rig("predict_many", name, xs=[*clean, {"z": 1}])["values"] for name in ("clean", "batch", "singles")
    ]
    assert answers[0] == answers[1] == answers[2]
    assert answers[0][-1] == pytest.approx(11, abs=1)


def test_digits_in_a_field_of_text_stay_text_and_a_number_is_asked_as_that(rig):
    rig("create", "m", extractor="record", learner="naive_bayes")
    rig("learn_many", "m", xs=[{"zip": zip} for zip in ("01234", "1234", "none of them")], ys=["a", "b", "c"])
    asked = [{"zip": zip} for zip in ("01234", "1234", 1234, "none of them")]
    assert rig("predict_many", "m", xs=asked)["labels"] == ["a", "b", "b", "c"]


def test_a_declared_field_is_read_so_under_any_spelling(rig):
    rig("create", "m", extractor={"name": "record", "fields": {"email": "ignore", "n": "number"}})
    rig("learn_many", "m", xs=[{"Email": "a@b", "N": "NA"}, {"n": "1 200"}], ys=["a", "b"])
    assert [sample["x"] for sample in rig("history", "m")["samples"]] == [{"N": "NA"}, {"n": "1 200"}]


def test_a_sample_that_was_held_before_its_field_was_known_can_be_labelled(rig):
    rig("create", "m", extractor="record")
    rig("predict", "m", x={"n": "unknown"}, id="early")
    rig("learn_many", "m", xs=[{"n": 1}, {"n": 9}], ys=["a", "b"])
    rig("feedback", "m", id="early", y="c")
    assert rig("predict_many", "m", xs=[{"n": "9"}, {"n": "1"}])["labels"] == ["b", "a"]
