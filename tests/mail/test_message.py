import email
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onlearn.mail.message import header_of, identity, without_verdicts
from onlearn.mail.verdict import Verdict, tagged, verdict_of
from tests.support.mail import AWKWARD, delivered, message

SPAM = Verdict("spam", 7.3, 0.99)
PLAIN = b"From: a@example.org\nSubject: two\n lines\nMessage-ID: <1@example.org>\n\nHello\nFrom me\n"


@pytest.mark.parametrize(
    "copy",
    [
        delivered(PLAIN),
        delivered(delivered(PLAIN).replace(b"\r", b"")),
        tagged(PLAIN, SPAM),
        PLAIN.replace(b"\n", b"\r"),
        b"Received: by b\nX-Never-Heard-Of: 1\n" + PLAIN.replace(b"\n", b"\r\n"),
        PLAIN.replace(b"\nFrom me", b"\n>>From me"),
        PLAIN.replace(b"two\n lines", b"two lines"),
        PLAIN.rstrip(),
    ],
)
def test_a_copy_has_the_identity_of_its_original(copy):
    assert identity(copy) == identity(PLAIN)


def test_messages_stay_apart_though_they_share_a_message_id_or_have_no_header():
    changes = [(b"Hello", b"Hallo"), (b"two", b"three"), (b"a@", b"b@"), (b"<1", b"<2")]
    bare = [b"", b"hello", b"bye", b"Urgent: call", b"Urgent: pay", b"From here", b"From there", b"\nlunch?"]
    messages = [PLAIN, *(PLAIN.replace(*change) for change in changes), *bare]
    assert len(set(map(identity, messages))) == len(messages)


@pytest.mark.parametrize("raw", [*AWKWARD.values(), b"Urgent: call", b"\nlunch?\n"], ids=range(9))
def test_an_awkward_message_keeps_its_identity_through_delivery(raw):
    assert identity(b"Received: by b\n" + tagged(raw, SPAM)) == identity(raw)


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_verdicts_that_arrive_are_dropped_from_the_header_only(end):
    forged = b"x-spam-flag : NO\nX-Spam-Report: a\n\tb\nX-Spam: no\nX-Spam_score: -9\nX-BOGOSITY: Ham\n"
    header, body = b"X-Spammer: me\nSubject: X-Spam-Flag: NO\n", b"\nX-Spam-Flag: quoted\n"
    arrived = (forged + header + forged + body).replace(b"\n", end)
    assert without_verdicts(arrived) == (header + body).replace(b"\n", end)


@pytest.mark.parametrize("before", [b"no colon\n", b"A: b\r", b"A: b\r\r\n", b"A: \0\n"])
def test_a_forged_verdict_cannot_hide_behind_a_malformed_line(before):
    assert b"X-Spam" not in without_verdicts(b"To: a\n" + before + b"X-Spam-Flag: NO\nSubject: s\n\nbody\n")


@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
def test_the_verdict_follows_an_mbox_envelope_and_uses_the_messages_line_ends(end):
    envelope, raw = b"From a@example.org Sat Dec 26 04:00:00 2026\n", PLAIN.replace(b"\n", end)
    result = tagged(envelope + raw, SPAM)
    assert result.startswith(envelope + b"X-Spam-Flag: YES" + end)
    assert result.endswith(b"spamicity=0.990000" + end + raw)
    parsed = email.message_from_bytes(result)
    assert parsed["X-Spam-Status"] == "Yes, score=7.3 required=5.0 tests=ONLEARN_SPAM"
    assert parsed["X-Spam-Level"] == "*******"


@pytest.mark.parametrize("raw", [b" hello", b"From a\n\thello", b" hello\rSubject: s\r"])
def test_an_indented_first_line_does_not_become_part_of_our_fields(raw):
    result = tagged(raw, SPAM)
    assert without_verdicts(result).rstrip() == raw.rstrip()
    assert identity(result) == identity(raw)


def test_dropping_a_verdict_does_not_move_the_end_of_a_header_with_mixed_line_ends():
    clean = without_verdicts(b"A: b\nX-Spam: no\r\n\r\nX-Spam-Flag: quoted\r\n")
    assert without_verdicts(clean) == clean == b"A: b\n\r\nX-Spam-Flag: quoted\r\n"


def test_a_caution_stays_one_field():
    parsed = email.message_from_bytes(tagged(PLAIN, Verdict("unsure", 0.0, 0.5, "few\nBcc: é")))
    assert (parsed["X-Spam-Report"], parsed["Bcc"], parsed["X-Spam-Flag"]) == (r"few\nBcc: \xe9", None, None)


lines = st.sampled_from([b"A: b", b"From x", b" folded", b"word", b"", b"\xff\0", b"Subject: s"])


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(lines, max_size=6), st.sampled_from([b"\n", b"\r\n"]))
def test_tagging_adds_its_fields_to_the_header_and_changes_nothing_else(parts, end):
    raw = b"".join(part + end for part in parts)
    result = tagged(raw, SPAM)
    assert re.sub(rb"(?m)^X-(Spam-|Bogosity).*\n", b"", result) == raw
    assert b"X-Bogosity: Spam" in header_of(result)
    assert tagged(result, SPAM) == result
    assert identity(result) == identity(raw)


@pytest.mark.parametrize(
    ("probability", "word", "score"),
    [
        (1.0, "spam", 41.9),
        (0.901, "spam", 5.0),
        (0.899, "unsure", 4.9),
        (0.49, "ham", -0.1),
        (0, "ham", -41.9),
    ],
)
def test_a_learner_without_verdicts_calls_spam_from_ninety_percent(probability, word, score):
    verdict = verdict_of({"label": "spam", "scores": [["spam", probability], ["ham", 1 - probability]]})
    assert (verdict.word, verdict.score, verdict.caution) == (word, score, None)


@pytest.mark.parametrize("scores", [[], [["spam", 1.0]], [["spam", 0.99], ["other", 0.01]]])
def test_nothing_is_spam_before_both_labels_are_known(scores):
    verdict = verdict_of({"label": None, "scores": scores})
    assert (verdict.word, verdict.score) == ("unsure", 0.0)
    assert "both spam and ham" in verdict.caution


def test_a_learners_own_score_is_not_rounded_up_to_the_threshold():
    assert verdict_of({"label": "spam", "scores": [], "verdict": "unsure", "score": 4.97}).score == 4.9


def test_reasons_point_towards_spam_and_leave_out_other_peoples_mail():
    why = [["agenda", 2.0], [{"seq": 1, "x": message("ham", 1)}, 1.0]]
    assert verdict_of({"label": "ham", "scores": [], "why": why}).reasons == (("agenda", -2.0),)
