"""Whose lesson counts, with default settings but for smaller tables."""

import base64
import random

import pytest

from tests.plugins.spam.mails import lessons, mail, newsletter
from tests.plugins.spam.test_spam import create, score, verdict

OTHER = {"spam": "ham", "ham": "spam"}


@pytest.fixture
def client(onlearn_client):
    return create(onlearn_client)


def scores(client, xs, user=None, model="m"):
    return client.predict_many(model, xs, user=user)["remarks"]["score"]


def crowd(client, x, label, users=20):
    for user in range(users):
        client.learn("m", x, label, user=f"{label} {user}")


@pytest.mark.parametrize("label", ["ham", "spam"])
def test_one_click_does_not_overturn_twenty_users_but_decides_for_its_own(client, label):
    crowd(client, newsletter(1), label)
    client.learn("m", newsletter(1), OTHER[label], user="ann")
    assert [verdict(client, newsletter(1), user) for user in ("ann", "ben", None)] == [
        OTHER[label],
        label,
        label,
    ]


def test_a_newsletter_is_lost_for_others_only_once_users_agree(client):
    later = [newsletter(issue) for issue in range(10, 50)]
    for issue in range(10):
        client.learn("m", newsletter(issue), "spam", user="ann")
    assert max(scores(client, [newsletter(0), *later], "ben")) < 5 <= min(scores(client, later, "ann"))
    for issue in range(10):
        client.learn("m", newsletter(issue), "spam", user=str(issue))
    assert sum(each >= 5 for each in scores(client, later, "ben")) > 30


def doubtful_spam(client, low, high):
    """Spam with so many words of ham that it scores in this range."""
    padded = [
        mail("spam", seed) + b" ".join(mail("ham", seed).split()[-words:])
        for seed in range(1000, 1020)
        for words in range(1, 60, 4)
    ]
    return next(x for x, each in zip(padded, scores(client, padded), strict=True) if low < each < high)


def test_a_report_does_not_set_caught_spam_free_for_the_others(client):
    x = doubtful_spam(client, 5, 6)
    before = score(client, x, "ben")
    client.learn("m", x, "spam", user="ann")
    assert score(client, x, "ben") == pytest.approx(before)


@pytest.mark.parametrize("second", ["cy", None])
def test_sure_spam_is_rescued_for_the_others_only_by_a_second_user_or_the_postmaster(client, second):
    x = doubtful_spam(client, 7, 9)
    copy = x.replace(b"Message-ID: <", b"Message-ID: <2.")
    client.learn("m", x, "ham", user="ann")
    client.snapshot("m")
    client.fork("m", "copy")
    for model in ("m", "copy"):
        assert max(scores(client, [x, copy], "ann", model)) < 0
        assert min(scores(client, [x, copy], "ben", model)) >= 5
    client.learn("m", copy, "ham", user=second)
    assert max(scores(client, [x, copy], "ben")) < 0


def test_a_wrong_rescue_that_is_corrected_leaves_the_spam_caught(client):
    x = doubtful_spam(client, 6, 7)
    for label in ("ham", "spam"):
        client.learn("m", x, label, user="ann", id="click")
    assert score(client, x, "ben") >= 5.5


def test_many_users_overturn_a_sure_verdict(client):
    x = mail("ham", 999)
    assert score(client, x) < -3
    crowd(client, x, "spam")
    assert verdict(client, x, "ben") == "spam"


def test_a_user_who_is_mostly_wrong_comes_to_count_for_nothing(client):
    asked = [*lessons(40, start=2000)[0], newsletter(2)]
    before = scores(client, asked)
    # The first is in doubt, so it is believed until the others give its teacher away.
    client.learn("m", newsletter(1), "ham", user="ann")
    assert score(client, newsletter(2)) < before[-1] - 2
    xs, ys = lessons(200, start=1000)
    client.learn_many("m", xs, [OTHER[y] for y in ys], user="ann")
    assert scores(client, asked) == pytest.approx(before, abs=1)


def test_one_users_weight_is_bounded(client):
    chance = random.Random(0)
    client.learn_many(
        "m", [f"\n{chance.randbytes(60).hex(' ', 3)}" for _ in range(400)], ["ham"] * 400, user="ann"
    )
    before = score(client, newsletter(1))
    client.learn("m", newsletter(1), "ham", user="ann")
    assert score(client, newsletter(1)) == before
    client.learn("m", newsletter(1), "ham", user="ben")
    assert score(client, newsletter(1)) < before - 3


def test_the_postmaster_wins_also_with_a_repeat_but_not_over_a_users_own_lesson(client):
    x = newsletter(1)
    client.learn("m", x, "ham", id="news")
    assert client.learn("m", x, "ham", id="news")["duplicate"]
    crowd(client, x, "spam", 60)
    assert verdict(client, x) == "spam"
    assert client.learn_many("m", [x], ["ham"], ids=["news"])["corrections"] == 1
    assert [verdict(client, x, user) for user in (None, "ben", "spam 3")] == ["ham", "ham", "spam"]
    assert client.learn("m", x, "ham", id="news")["duplicate"]


@pytest.mark.parametrize("postmasters", [0, 60])
def test_one_person_gets_the_filter_that_full_trust_would_give(onlearn_client, postmasters):
    xs, ys = lessons(100)
    xs, ys = [*xs, newsletter(1), mail("ham", 999)], [*ys, "spam", "spam"]
    asked, answers = [*lessons(20, start=2000)[0], newsletter(2)], []
    for trust in ("earned", "full"):
        onlearn_client.create(trust, "mail", {"name": "spam", "table_bits": 18, "trust": trust})
        onlearn_client.learn_many(trust, xs[:postmasters], ys[:postmasters])
        onlearn_client.learn_many(trust, xs[postmasters:], ys[postmasters:], user="ann")
        answers.append(scores(onlearn_client, asked, "ann", trust))
    assert answers[0] == answers[1]


def test_users_cost_kilobytes_and_push_out_nobodys_lessons(client):
    client.learn("m", mail("spam", 999), "ham", user="ann")
    sizes = []
    for user in range(600):
        client.learn("m", b"\nhello %d" % user, "spam", user=str(user))
        sizes += [client.describe("m")["memory"]] if user in (299, 599) else []
    assert sizes[1] - sizes[0] < 300 * 3000
    assert verdict(client, mail("spam", 999), "ann") == "ham"


def test_a_model_with_users_is_the_same_from_its_snapshot_as_from_its_journal(client):
    xs, ys = lessons(30, start=1000)
    for at, (x, y) in enumerate(zip([*xs, newsletter(1)], [*ys, "spam"], strict=True)):
        client.learn("m", x, y if at % 3 < 2 else OTHER[y], user=str(at % 3), id=str(at))
    client.snapshot("m")
    client.fork("m", "copy")
    for model in ("m", "copy"):
        client.feedback(model, "1", None, user="1")
        client.learn(model, newsletter(2), "spam", user="0")
    for user in (None, "0", "2"):
        asked = [*xs, newsletter(1), newsletter(3)]
        assert scores(client, asked, user) == scores(client, asked, user, "copy")


def test_old_evidence_fades_by_the_lessons_of_its_label(onlearn_client):
    left = {}
    for half_life in (100, None):
        client = create(onlearn_client, half_life=half_life, rehearsed=10)
        client.learn_many("m", [newsletter(issue) for issue in range(5)], ["spam"] * 5)
        before = score(client, newsletter(9))
        client.learn_many("m", *lessons(1000, start=1000))
        left[half_life] = score(client, newsletter(9)) / before
        assert verdict(client, mail("spam", 5000)) == "spam"
        assert client.inspect("m")["data"]["ham"]["lessons"] == 600
        client.drop("m")
    assert left[100] < left[None] / 2


@pytest.mark.parametrize("before", [0, 4, 9])
def test_visible_padding_does_not_hide_spam(onlearn_client, before):
    def body(label, seeds):
        return b" ".join(mail(label, seed).partition(b"\n\n")[2] for seed in seeds)

    xs = [
        b"\n%s %s %s"
        % (
            body("ham", range(at, at + before)),
            body("spam", range(at, at + 3)),
            body("ham", range(at + before, at + 9)),
        )
        for at in range(1000, 1200, 10)
    ]
    means = {}
    for passages in (True, False):
        onlearn_client.create("m", "mail", {"name": "spam", "table_bits": 18, "passages": passages})
        taught, labels = lessons(200)
        onlearn_client.learn_many("m", [b"\n" + x.partition(b"\n\n")[2] for x in taught], labels)
        means[passages] = sum(each >= 5 for each in scores(onlearn_client, xs))
        onlearn_client.drop("m")
    assert means[False] == 0 and means[True] >= 10


@pytest.mark.parametrize("user", [None, "ann"])
def test_a_reported_file_condemns_that_file_and_not_its_name(client, user):
    def invoice(sender, seed):
        return (
            f"From: {sender}\nSubject: Invoice\nMIME-Version: 1.0\n"
            "Content-Type: multipart/mixed; boundary=b\n\n"
            "--b\nContent-Type: application/pdf; name=invoice.pdf\nContent-Transfer-Encoding: base64\n\n"
            f"{base64.encodebytes(random.Random(seed).randbytes(20_000)).decode()}--b--\n"
        )

    client.learn("m", invoice("crook@bad.example", 1), "spam", user=user)
    assert verdict(client, invoice("crook@bad.example", 1), user) == "spam"
    assert verdict(client, invoice("plumber@good.example", 2), user) != "spam"
    assert (
        score(client, invoice("crook@worse.example", 1), user)
        > score(client, invoice("crook@worse.example", 2), user) + 2
    )


def test_an_alarm_is_up_while_it_has_too_little_ham(onlearn_client):
    def alarms():
        return {each["alarm"]: each["message"] for each in onlearn_client.describe("m")["alarms"]}

    onlearn_client.create("m", "mail", {"name": "spam", "table_bits": 12})
    for user in range(30):
        onlearn_client.learn("m", mail("spam", user), "spam", user=str(user))
    assert "30 spam and 0 ham" in alarms()["undertrained"]
    for user in range(10):
        onlearn_client.learn("m", mail("ham", user), "ham", user=str(user))
    assert alarms() == {}
