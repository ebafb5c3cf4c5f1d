import numpy as np
import pytest

from onlearn.sdk import BadState, Context, Tokens
from onlearn.sdk.conformance.comparing import stored
from onlearn_plugins.mail import Mail
from onlearn_plugins.spam import Spam
from tests.plugins.spam.mails import lessons, mail, newsletter
from tests.sdk.teaching import Model, chunk

MAIL = Mail(Mail.Settings())


def create(client, options=None, **settings):
    client.create("m", "mail", {"name": "spam", "table_bits": 18, **settings}, **(options or {}))
    client.learn_many("m", *lessons(200))
    return client


@pytest.fixture
def client(onlearn_client):
    return create(onlearn_client)


def verdict(client, x, user=None):
    return client.predict("m", x, user=user)["verdict"]


def score(client, x, user=None):
    return client.predict("m", x, user=user)["score"]


def test_mail_recommends_it_and_spam_alone_is_nobodys_label(onlearn_client):
    onlearn_client.create("m", "mail")
    assert onlearn_client.describe("m")["learner"]["name"] == "spam"
    onlearn_client.learn("m", mail("spam", 0), "spam")
    reply = onlearn_client.predict("m", mail("spam", 0), explain=True)
    assert reply["label"] is None and "1 spam and 0 ham" in reply["caution"]


@pytest.mark.parametrize("first", ["ham", "spam"])
def test_rare_ham_gets_more_benefit_of_the_doubt_than_rare_spam(onlearn_client, first):
    """Two models learn the same messages with the labels swapped, so only the allowance tells them apart."""
    xs = [mail("spam", seed) for seed in range(100)] + [mail("ham", seed) for seed in range(10)]
    scores = {}
    for common, rare in (("spam", "ham"), ("ham", "spam")):
        pairs = sorted(zip(xs, [common] * 100 + [rare] * 10, strict=True), key=lambda pair: pair[1] != first)
        onlearn_client.create(rare, "mail", {"name": "spam", "table_bits": 18})
        onlearn_client.learn_many(rare, *zip(*pairs, strict=True))
        scores[rare] = onlearn_client.predict(rare, newsletter(1))["score"]
    assert scores["ham"] < -scores["spam"] - 2


@pytest.mark.parametrize("user", [None, "ann"])
@pytest.mark.parametrize(
    "x", [mail("ham", 0), mail("spam", 1), b"", b"\nhi"], ids=["ham", "spam", "empty", "word"]
)
def test_a_correction_takes_at_once_every_time(client, x, user):
    for label in ("spam", "ham", "spam", "ham"):
        client.learn("m", x, label, id="one", user=user)
        assert verdict(client, x, user) == label


def test_a_correction_outvotes_many_earlier_copies_and_lasts(client):
    x = newsletter(1)
    client.learn_many("m", [x] * 50, ["ham"] * 50)
    client.learn("m", x, "spam")
    assert verdict(client, x) == "spam"
    client.learn_many("m", *lessons(400, start=1000))
    assert verdict(client, x) == "spam"


@pytest.mark.parametrize("order", [1, -1])
def test_two_users_get_their_own_verdicts_on_the_next_issue(client, order):
    for user, label in [("ann", "spam"), ("ben", "ham")][::order]:
        client.learn("m", newsletter(1), label, user=user)
    for user, label in (("ann", "spam"), ("ben", "ham")):
        assert verdict(client, newsletter(2), user) == label
        others = client.predict_many("m", lessons(40, start=1000)[0], user=user)
        assert others["remarks"] == client.predict_many("m", lessons(40, start=1000)[0])["remarks"]
    assert "this user taught" in client.predict("m", newsletter(2), user="ann", explain=True)["why"][0][0]


def test_a_rescue_holds_against_a_crowd(client):
    client.learn("m", newsletter(0), "ham", user="ben")
    for user in range(150):
        client.learn("m", newsletter(user % 5), "spam", user=str(user))
    assert (verdict(client, newsletter(9), "ben"), verdict(client, newsletter(9))) == ("ham", "spam")


def test_a_rescued_senders_address_alone_lets_no_spam_in(client):
    client.learn("m", newsletter(1), "ham", user="ben")
    forged = b"From: news@garden.example\n" + mail("spam", 999).replace(b"From:", b"Sender:")
    assert verdict(client, forged, "ben") == "spam"


def test_without_share_a_lesson_teaches_nobody_else_and_a_user_costs_kilobytes(onlearn_client):
    client = create(onlearn_client, share=False)
    before, memory = score(client, newsletter(2)), client.describe("m")["memory"]
    for user in range(20):
        client.learn("m", newsletter(1), "spam", user=str(user))
    assert (score(client, newsletter(2)), verdict(client, newsletter(2), "7")) == (before, "spam")
    assert client.describe("m")["memory"] - memory < 20 * 2000
    client.learn_many("m", *lessons(400, start=1000), user="7")
    assert client.describe("m")["memory"] - memory < 20 * 2000 + 80_000
    assert verdict(client, newsletter(2), "7") == "spam"


def test_without_share_a_users_own_lessons_end_the_caution(onlearn_client):
    onlearn_client.create("m", "mail", {"name": "spam", "table_bits": 18, "share": False, "personal": 40})
    for label in ("spam", "ham"):
        onlearn_client.learn_many("m", [mail(label, seed) for seed in range(60)], [label] * 60, user="ann")
    assert verdict(onlearn_client, mail("spam", 59), "ann") == "spam"
    assert "0 spam and 0 ham" in onlearn_client.predict("m", mail("spam", 59), user="ben")["caution"]


def test_forget_removes_a_layer_whose_lessons_were_trimmed(client):
    client.learn("m", newsletter(1), "spam", user="ann")
    client.learn("m", newsletter(1), "ham", user="ben")
    client.learn_many("m", *lessons(40, start=1000))
    client.snapshot("m")
    client.learn_many("m", *lessons(40, start=2000))
    client.configure("m", history={"samples": 10})
    assert not client.history("m", user="ann")["samples"]
    assert verdict(client, newsletter(2), "ann") == "spam"
    client.forget("m", user="ann")
    assert score(client, newsletter(2), "ann") == score(client, newsletter(2)) < 5
    assert client.inspect("m")["data"]["users"] == 1


@pytest.mark.parametrize("user", [None, "ann"])
def test_a_lesson_taken_back_leaves_little(client, user):
    x = mail("ham", 999)
    before = score(client, x, user)
    client.learn("m", x, "spam", id="slip", user=user)
    taught = score(client, x, user)
    client.feedback("m", "slip", None, user=user)
    assert abs(score(client, x, user) - before) < (taught - before) / 10
    assert client.inspect("m")["data"]["users"] == 0


def test_a_lighter_lesson_moves_the_score_less(client):
    moves = []
    for weight in (0.01, 0.1, 0.4, 1):
        client.fork("m", f"{weight}")
        client.learn(f"{weight}", mail("ham", 999), "spam", weight=weight)
        moves.append(client.predict(f"{weight}", mail("ham", 999))["score"] - score(client, mail("ham", 999)))
    assert 0 < moves[0] < moves[1] / 2 < moves[2] / 4 < moves[3] / 4


def test_sorted_lessons_give_nearly_the_scores_of_mixed_ones():
    xs, _ = lessons(300)
    asked = MAIL.extract_many(lessons(100, start=1000)[0])
    means = []
    for order in (np.arange(300), np.r_[0:300:2, 1:300:2], np.r_[1:300:2, 0:300:2]):
        model = Model(Spam, Tokens, table_bits=18)
        model.learn(MAIL.extract_many([xs[at] for at in order]), order % 2)
        model.score(asked)
        means.append(np.reshape(model.learner.remarks["score"], (-1, 2)).mean(axis=0))
    assert np.abs(means[1:] - means[0]).max() < 1


def test_memory_stops_growing_and_full_tables_still_tell_the_labels_apart():
    model, sizes = Model(Spam, Tokens, table_bits=12, rehearsed=20), []
    for start in range(0, 600, 200):
        scores = model.learn(MAIL.extract_many(lessons(200, start)[0]), [0, 1] * 100)
        sizes.append(model.learner.memory(2))
    assert sizes[2] < 1.05 * sizes[0]
    assert scores.argmax(axis=1).tolist() == [0, 1] * 100


@pytest.mark.parametrize(
    ("part", "name", "value"),
    [
        ("counts", "taken", 1 << 12),
        ("machines", "gram_slots", 1 << 12),
        ("machines", "word_slots", 1 << 12),
        ("machines", "grams", 1 << 12),
        ("machines", "sizes", 1),
        ("machines", "kept", 3),
        ("layers", "rows", 2),
        ("layers", "lessons", 0),
        ("layers", "users", 0),
    ],
)
def test_a_state_that_points_astray_is_refused(part, name, value):
    taught, fresh = (Spam(Spam.Settings(table_bits=12), Context(Tokens)) for _ in range(2))
    taught.grow(2)
    own = chunk(MAIL.extract_many(lessons(4)[0]), [0, 1] * 2)
    own.users[:] = 7
    taught.learn(own)
    state = stored(taught.state())
    state[part][name][:] = value
    with pytest.raises(BadState):
        fresh.restore(state, 2)
