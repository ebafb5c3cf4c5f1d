"""What `spam` and `graham` both promise, through a daemon."""

import base64

import pytest

from onlearn import errors
from onlearn.sdk.conformance import checks_for
from onlearn_plugins.spam import Graham, Spam
from onlearn_plugins.spam.verdicts import spam_number
from tests.plugins.mail.test_mail import AWKWARD, attachment, multipart, nested
from tests.plugins.spam.mails import lessons, mail


@pytest.fixture(params=["spam", "graham"])
def make(request, onlearn_client):
    def make(extractor="mail", **settings):
        onlearn_client.create("m", extractor, {"name": request.param, "table_bits": 18, **settings})
        return onlearn_client

    return make


def test_clear_mail_gets_its_verdict_and_a_score_on_that_side(make):
    (client := make()).learn_many("m", *lessons(200))
    xs, ys = lessons(60, start=1000)
    reply = client.predict_many("m", xs)
    assert reply["labels"] == reply["remarks"]["verdict"] == ys
    assert all(s >= 5 if y == "spam" else s < 0 for s, y in zip(reply["remarks"]["score"], ys, strict=True))
    assert "caution" not in reply["remarks"]


def test_the_verdict_follows_from_the_score(make):
    (client := make()).learn_many("m", *lessons(200))
    spam, ham = (mail(label, 999).split()[-50:] for label in ("spam", "ham"))
    blends = [b"\n" + b" ".join(spam[:a] + ham[:b]) for a in range(0, 50, 3) for b in range(0, 50, 7)]
    remarks = client.predict_many("m", blends)["remarks"]
    assert remarks["verdict"] == [
        "spam" if s >= 5 else "unsure" if s >= 0 else "ham" for s in remarks["score"]
    ]
    assert set(remarks["verdict"]) == {"spam", "unsure", "ham"}


def test_nothing_is_spam_until_there_is_enough_of_both(make):
    client, known = make(), mail("spam", 0)
    client.learn_many("m", [mail("spam", seed) for seed in range(50)], ["spam"] * 50)
    for hams in range(10):
        reply = client.predict("m", known)
        assert reply["verdict"] != "spam" and round(reply["score"], 1) < 5
        assert f"50 spam and {hams} ham" in reply["caution"]
        assert not hams or reply["label"] == "ham"
        client.learn("m", mail("ham", hams), "ham")
    reply = client.predict("m", known)
    assert (reply["label"], reply["verdict"], reply.get("caution")) == ("spam", "spam", None)


def test_with_labels_given_it_answers_before_any_lesson(make):
    client = make(labels=["wanted", "unwanted"], enough=2)
    reply = client.predict("m", mail("spam", 0))
    # An unknown word says nothing to `spam`, and speaks a little for ham in Graham's rule.
    verdict = {"spam": "unsure", "graham": "ham"}[client.describe("m")["learner"]["name"]]
    assert (reply["label"], reply["verdict"]) == ("wanted", verdict)
    assert "at least 2 spam" in reply["caution"]
    xs, ys = lessons(100)
    client.learn_many("m", xs[::-1], ["unwanted" if y == "spam" else "wanted" for y in ys[::-1]])
    assert client.predict("m", mail("spam", 999))["verdict"] == "spam"


@pytest.mark.parametrize("labels", [["a", "a"], ["a", 1], [0, True]])
def test_given_labels_must_be_two_of_one_kind(make, labels):
    with pytest.raises(errors.Invalid, match="two different labels"):
        make(labels=labels)


@pytest.mark.parametrize(
    ("ham", "spam"),
    [("ham", "spam"), ("Inbox", "SPAM"), (False, True), (0, 1), (-1, 1), ("work", "Junk"), ("ham", "ads")],
)
def test_spam_is_known_by_its_name_whichever_label_came_first(ham, spam):
    assert (spam_number([ham, spam]), spam_number([spam, ham]), spam_number([ham])) == (1, 0, 1)


def test_the_second_labels_name_may_settle_which_is_spam(make):
    xs, ys = lessons(100)
    (client := make()).learn_many("m", xs[::-1], ["ads" if y == "spam" else "ham" for y in ys[::-1]])
    reply = client.predict("m", mail("spam", 999))
    assert (reply["label"], reply["verdict"]) == ("ads", "spam")
    with pytest.raises(errors.Invalid, match="only 2 labels"):
        client.learn("m", xs[0], "third")


def test_arriving_verdicts_move_no_score(make):
    xs, ys = lessons(100)
    flags = {"spam": b"X-Spam-Flag: YES\nX-Bogosity: Spam\n", "ham": b"X-Spam-Status: No\n"}
    (client := make()).learn_many("m", [flags[y] + x for x, y in zip(xs, ys, strict=True)], ys)
    copies = [flag + mail("spam", 999) for flag in (b"", *flags.values())]
    assert len(set(client.predict_many("m", copies)["remarks"]["score"])) == 1


def test_every_message_gets_a_verdict_and_can_be_learned(make):
    (client := make()).learn_many("m", *lessons(100))
    wrong_charset = b"Content-Type: text/plain; charset=utf-16\nContent-Transfer-Encoding: base64\n\n"
    odd = [
        b"",
        b"\na",
        nested(1000),
        wrong_charset + base64.b64encode(b"odd"),
        multipart(attachment(25 << 20)),
    ]
    for x in (*odd, *(build() for build in AWKWARD.values())):
        assert client.learn("m", x, "spam")["verdict"] in ("spam", "unsure", "ham")
    assert client.describe("m")["learned"] == 100 + len(odd) + len(AWKWARD)
    assert client.predict("m", mail("ham", 999))["verdict"] == "ham"


def test_explain_and_inspect_name_the_telling_words(make):
    (client := make()).learn_many("m", *lessons(200))
    for label, word in (("spam", "pills"), ("ham", "agenda")):
        why = client.predict("m", mail(label, 999) + word.encode(), explain=True)["why"]
        assert dict(why)[word] > 0
        assert [pull for _, pull in why] == sorted((pull for _, pull in why), reverse=True)
        shown = client.inspect("m")
        assert word in dict(shown["data"][label]["words"]) and word in shown["text"]
        assert shown["data"][label]["lessons"] == 100


def test_it_works_on_plain_text(make):
    xs, ys = lessons(220)
    texts = [x.decode().partition("\n\n")[2] for x in xs]
    (client := make("text")).learn_many("m", texts[:200], ys[:200])
    assert client.predict_many("m", texts[200:])["remarks"]["verdict"] == ys[200:]


@pytest.mark.parametrize(
    ("plugin", "settings"),
    [
        (Spam, {"share": False, "table_bits": 12, "rehearsed": 50, "personal": 3}),
        (Graham, {"table_bits": 8, "enough": 0}),
    ],
)
def test_conforms_with_small_tables(plugin, settings):
    for check in checks_for(plugin, settings):
        if "tokens" in str(check):
            check()
