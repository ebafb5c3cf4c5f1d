"""In a model of mail a user's name ignores case, also where the first release stored it as spelled."""

from contextlib import contextmanager

import pytest

from onlearn.engine.model.seen import SeenFilter
from onlearn_plugins.mail import Mail
from tests.plugins.spam.mails import lessons, newsletter

DAVE = "Dave@Example.org"


@contextmanager
def first_release(rig, monkeypatch):
    """The daemon, as it was before it knew mailboxes, with a model that has Dave's report."""
    state = SeenFilter.state
    with monkeypatch.context() as patch:
        patch.setattr(Mail, "sample_type", None)
        patch.setattr(SeenFilter, "state", lambda seen: dict(list(state(seen).items())[:-1]))
        create(rig, share=False)
        rig("learn", "m", x=newsletter(1), y="spam", id="news", user=DAVE)
        assert verdict(rig, DAVE) == "spam" != verdict(rig, DAVE.lower())
        yield
        rig("snapshot", "m")
        rig.stop()
    rig.start()


def create(rig, **settings):
    rig("create", "m", extractor="mail", learner={"name": "spam", "table_bits": 14, **settings})
    xs, ys = lessons(40)
    rig("learn_many", "m", xs=xs, ys=ys)


def verdict(rig, user):
    return rig("predict", "m", x=newsletter(2), user=user)["verdict"]


def check_one_mailbox(rig):
    assert (
        verdict(rig, "dave@example.org") == verdict(rig, "DAVE@example.org") == "spam" != verdict(rig, "eve")
    )
    assert rig("feedback", "m", id="news", y="ham", user="dave@EXAMPLE.org")["corrected"]
    assert [each["user"] for each in rig("history", "m", user=DAVE)["samples"]] == ["dave@example.org"] * 2
    rig.restart()
    assert verdict(rig, DAVE) == "ham"
    assert rig("forget", "m", user="dAvE@example.org")["forgotten"] == 1
    assert rig("inspect", "m")["data"]["users"] == 0


def test_two_spellings_are_one_mailbox(rig):
    create(rig)
    rig("learn", "m", x=newsletter(1), y="spam", id="news", user=DAVE)
    check_one_mailbox(rig)


def test_so_are_those_that_were_stored(rig, monkeypatch):
    with first_release(rig, monkeypatch):
        pass
    check_one_mailbox(rig)


@pytest.mark.parametrize("first", ["predict", "forget"])
def test_a_trimmed_lesson_joins_the_mailbox_when_its_spelling_comes(rig, monkeypatch, first):
    with first_release(rig, monkeypatch):
        for x, y in zip(*lessons(4, start=100), strict=True):
            rig("learn", "m", x=x, y=y)
        rig("configure", "m", history={"samples": 2})
        assert not rig("history", "m", user=DAVE)["samples"]
    if first == "predict":
        assert verdict(rig, DAVE) == "spam"
        rig.restart()
        assert verdict(rig, DAVE.lower()) == "spam"
    rig("forget", "m", user=DAVE)
    assert rig("inspect", "m")["data"]["users"] == 0


def test_a_held_sample_still_takes_its_label(rig, monkeypatch):
    with first_release(rig, monkeypatch):
        rig("predict", "m", x=newsletter(3), id="late", user=DAVE)
    rig("feedback", "m", id="late", y="spam", user=DAVE)
    assert rig("describe", "m")["held"] == 0


def test_other_models_keep_two_spellings_apart(rig):
    rig("create", "m", extractor="text")
    rig("learn", "m", x="hello", y="a", user=DAVE)
    assert [len(rig("history", "m", user=user)["samples"]) for user in (DAVE, DAVE.lower())] == [1, 0]
