"""Debian's spamc, against a gateway and a daemon."""

import email
import re
import stat

import pytest

from onlearn.testing import Daemon
from tests.support.mail import AWKWARD, delivered, message, teach, with_attachment

SPAM, HAM = message("spam", 100), message("ham", 100)
CHANGED, UNCHANGED = b"Message successfully un/learned\n", b"Message was already un/learned\n"


def tell(spamd, raw, kind, user="ana"):
    done = spamd.spamc(raw, "-u", user, "-L", kind)
    assert done.returncode == 0
    return done.stdout


def is_spam(spamd, raw, user="ana"):
    done = spamd.spamc(raw, "-u", user, "-c")
    score, threshold = map(float, done.stdout.split(b"/"))
    assert (threshold, done.returncode) == (5.0, score >= 5.0)
    return score >= 5.0


def test_check_and_symbols_give_the_verdict(spamd):
    assert (is_spam(spamd, SPAM), is_spam(spamd, HAM)) == (True, False)
    assert [spamd.spamc(raw, "-y").stdout for raw in (SPAM, HAM)] == [b"ONLEARN_SPAM", b"ONLEARN_HAM"]
    assert spamd.spamc(b"", "-K").stdout == b"SPAMD/1.5 0\n"


@pytest.mark.parametrize("options", [[], ["--headers"]])
@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
def test_the_message_comes_back_with_our_verdict_in_place_of_a_forged_one(spamd, options, end):
    raw = SPAM.replace(b"\n", end)
    done = spamd.spamc(b"X-Spam-Status: No, score=-99" + end + raw, "-E", *options)
    assert (done.returncode, done.stdout) == (1, spamd.spamc(raw).stdout)
    assert done.stdout.endswith(raw)
    (status,) = email.message_from_bytes(done.stdout).get_all("X-Spam-Status")
    assert re.fullmatch(r"Yes, score=\d+\.\d required=5\.0 tests=ONLEARN_SPAM", status)


@pytest.mark.parametrize("raw", [b"\nfirst\n\nsecond\n", b"A: b\n\r\nfirst\r\n\r\nsecond\r\n"])
def test_asking_for_the_header_alone_loses_no_paragraph(untrained, raw):
    assert untrained.spamc(raw, "--headers").stdout.endswith(raw)


def test_a_report_names_the_words_that_decided(spamd):
    assert re.search(rb"\n +\+\d\.\d+ .*(pills|casino|prize|loan|bonus)", spamd.spamc(SPAM, "-r").stdout)
    assert re.search(rb"\n +-\d\.\d+ .*(agenda|wiki|lunch|draft|patch)", spamd.spamc(HAM, "-R").stdout)
    assert spamd.spamc(HAM, "-r").stdout == b""


def test_tell_learns_corrects_and_takes_back_any_copy_of_a_message(spamd, onlearn_client):
    assert [tell(spamd, HAM, "spam"), tell(spamd, delivered(HAM), "spam")] == [CHANGED, UNCHANGED]
    assert is_spam(spamd, HAM)
    assert tell(spamd, spamd.spamc(HAM).stdout, "ham") == CHANGED
    assert not is_spam(spamd, HAM)
    assert tell(spamd, HAM, "forget", user="ben") == UNCHANGED
    assert [lesson["y"] for lesson in onlearn_client.history("mail", user="ana")["samples"]] == [
        "spam",
        "ham",
    ]
    assert [tell(spamd, delivered(HAM), "forget"), tell(spamd, HAM, "forget")] == [CHANGED, UNCHANGED]
    assert onlearn_client.history("mail", user="ana")["samples"] == []
    assert onlearn_client.describe("mail")["held"] == 0


def test_forget_is_exact(spamd, onlearn_client):
    asked = [message(label, 200) for label in ("spam", "ham")]
    before = onlearn_client.predict_many("mail", asked)
    for kind in ("spam", "forget"):
        assert [tell(spamd, HAM, kind, user) for user in ("Ana", "")] == [CHANGED] * 2
    assert onlearn_client.predict_many("mail", asked) == before


def test_reporting_teaches_here_and_claims_no_remote_database(spamd, onlearn_client):
    assert spamd.spamc(SPAM, "-u", "ana", "-C", "report").stdout == b"Unable to report/revoke message\n"
    assert [lesson["y"] for lesson in onlearn_client.history("mail", user="ana")["samples"]] == ["spam"]


def test_an_empty_user_reaches_the_lessons_that_are_everybodys(spamd, onlearn_client):
    assert tell(spamd, HAM, "spam", user="") == CHANGED
    assert onlearn_client.history("mail", after=60)["samples"][0]["user"] is None
    assert spamd.spamc(HAM, "-L", "forget").stdout.startswith(b"Message was already")
    assert tell(spamd, HAM, "forget", user="") == CHANGED


def test_two_users_get_their_own_verdicts(spamd):
    issue = b"From: news@shop.example\nSubject: Garden news %d\n\nTulips, rakes and seeds, in week %d.\n"
    tell(spamd, issue % (1, 1), "spam", "ana")
    tell(spamd, issue % (1, 1), "ham", "bén")
    assert [is_spam(spamd, issue % (2, 2), user) for user in ("ana", "bén")] == [True, False]


def test_it_makes_its_model_and_calls_nothing_spam_until_it_knows_ham(untrained):
    assert tell(untrained, SPAM, "forget") == UNCHANGED
    assert b"Nothing is called spam until" in untrained.spamc(SPAM, "-R").stdout
    tell(untrained, SPAM, "spam")
    assert not is_spam(untrained, SPAM)
    assert b"\nX-Spam-Report: Nothing is called spam until" in untrained.spamc(SPAM).stdout


def test_it_works_with_a_learner_that_has_no_verdicts_and_cannot_take_back(untrained, onlearn_client):
    onlearn_client.create("mail", "mail", "perceptron")
    teach(onlearn_client, "mail")
    assert b"onlearn: spam" in untrained.spamc(SPAM, "-R").stdout
    assert [tell(untrained, HAM, kind) for kind in ("ham", "forget", "forget")] == [
        CHANGED,
        CHANGED,
        UNCHANGED,
    ]
    assert onlearn_client.describe("mail")["learned"] == 60


def test_every_message_gets_a_verdict_and_can_be_learned(spamd):
    for raw in [*AWKWARD.values(), with_attachment(25_000_000)]:
        back = spamd.spamc(raw).stdout
        assert back.startswith(b"X-Spam-")
        assert back[-len(raw) :] == raw
        assert tell(spamd, raw, "ham") == CHANGED


def test_a_paused_model_fails_a_lesson_and_still_judges(spamd, onlearn_client):
    onlearn_client.configure("mail", paused=True)
    assert spamd.spamc(SPAM, "-L", "spam").returncode == 74
    assert is_spam(spamd, SPAM)


def test_tell_can_be_turned_off(start, onlearn_client):
    spamd = start("--no-tell", "--model", "other")
    assert spamd.spamc(SPAM, "-L", "spam").returncode == 74
    assert "--no-tell" in spamd.events("spamd_refused")[0]["cause"]
    assert onlearn_client.describe("other")["learned"] == 0


def test_a_unix_socket_is_for_the_group_and_outlasts_a_kill(start, tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "s"
    killed = start("--listen", str(path)).process
    killed.kill()
    killed.wait()
    spamd = start("--listen", str(path))
    assert stat.S_IMODE(path.stat().st_mode) == 0o660
    assert spamd.spamc(HAM, "-y", via=["-U", str(path)]).stdout.startswith(b"ONLEARN_UNSURE")


def test_while_the_daemon_is_down_every_request_fails_temporarily(start, tmp_path):
    daemon = Daemon(tmp_path / "data")
    spamd = start("--connect", daemon.endpoint, "--wait", "0.5")
    for verb in (b"PING", b"CHECK", b"PROCESS", b"TELL"):
        reply = spamd.ask(verb + b" SPAMC/1.5\r\nSet: local\r\nMessage-class: spam\r\n\r\n" + SPAM)
        assert re.fullmatch(rb"SPAMD/1\.1 75 EX_TEMPFAIL: no daemon answers.*\r\n", reply)
    for options in ([], ["-L", "spam"]):
        done = spamd.spamc(SPAM, *options)
        assert (done.returncode, done.stdout) == (74, b"")
    with daemon:
        assert b"X-Bogosity: Unsure" in spamd.spamc(SPAM).stdout


def test_the_log_has_nothing_of_a_message_or_its_user(spamd):
    secret = b"Subject: xylophone\n\nxylophone\n"
    tell(spamd, secret, "spam", "xylophone")
    spamd.spamc(secret, "-R")
    spamd.ask(secret)
    spamd.ask(b"CHECK SPAMC/1.5\r\nxylophone: 1\r\nxylophone: 2\r\nCompress: xylophone\r\n\r\n")
    assert all(spamd.events(name) for name in ("mail_taught", "mail_judged", "spamd_refused"))
    assert "xylophone" not in spamd.log.read_text()
