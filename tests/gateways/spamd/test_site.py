"""What a site with many users needs of the gateway, through spamc and the shipped scripts."""

import os
import subprocess
import sys

import pytest

from onlearn import Client
from onlearn.client.plans import carry_out
from onlearn.mail.message import identity
from onlearn.mail.teaching import forget_plan
from onlearn.testing import Daemon
from tests.support.daemons import ROOT, eventually
from tests.support.mail import message, report, teach, wrapped_by_spamassassin

SPAM, HAM = message("spam", 100), message("ham", 100)


@pytest.fixture
def folder(tmp_path_factory):
    """A socket's path must be short."""
    return tmp_path_factory.mktemp("s")


def script(name, raw, *arguments, **env):
    command = [ROOT / "deploy/mail" / name, *arguments]
    return subprocess.run(command, input=raw, env={**os.environ, **env}, capture_output=True).returncode


def lessons(client, user):
    return [(lesson["id"], lesson["y"]) for lesson in client.history("mail", user=user)["samples"]]


def test_only_the_private_socket_takes_lessons_and_shows_words(start, onlearn_client, folder):
    spamd = start("--verdicts-on", "127.0.0.1:0", "--teach-socket", str(folder / "s"))
    teach(onlearn_client, "mail")
    private = ["-U", str(folder / "s")]
    assert spamd.spamc(SPAM, "-u", "ana", "-L", "spam", via=private).returncode == 0
    assert [spamd.spamc(SPAM, "-u", "ana", "-L", kind).returncode for kind in ("ham", "forget")] == [74, 74]
    assert lessons(onlearn_client, "ana") == [(identity(SPAM), "spam")]
    for flag in ("-R", "-r"):
        public = spamd.spamc(SPAM, flag).stdout
        assert b"onlearn: spam" in public and b"weighed" not in public
        assert b"weighed" in spamd.spamc(SPAM, flag, via=private).stdout


def test_the_site_and_each_user_have_a_threshold(start, onlearn_client, onlearn_daemon, tmp_path):
    (file := tmp_path / "thresholds").write_bytes(b'\xef\xbb\xbf"Ana@example.org" = 9.5\r\n')
    spamd = start("--threshold", "0.1", "--thresholds", str(file))

    def status(user):
        return spamd.spamc(mixed, "-u", user).stdout.partition(b"X-Spam-Status: ")[2].partition(b" tests")[0]

    mixed = message("ham", 7)
    onlearn_client.learn("mail", mixed, "spam")
    assert status("ben").startswith(b"No"), "it is undertrained"
    onlearn_client.forget("mail", after=0)
    teach(onlearn_client, "mail")
    onlearn_client.learn("mail", mixed, "ham")
    onlearn_client.learn("mail", mixed, "spam")
    score = onlearn_client.predict("mail", mixed)["score"]
    assert 0.1 < score < 9.5
    assert status("ben") == b"Yes, score=%.1f required=0.1" % score
    assert status("ANA@example.org") == b"No, score=%.1f required=9.5" % score
    command = [sys.executable, "-m", "onlearn", "filter", "--connect", onlearn_daemon.endpoint]
    asked = [*command, "--thresholds", file, "--user", "ana@example.org"]
    assert subprocess.run(asked, input=mixed, capture_output=True).returncode == 2

    file.write_text("ana@example.org = 1")
    assert "write lines such as" in eventually(lambda: spamd.events("spamd_chore_failed"))[0]["cause"]
    assert status("ana@example.org").endswith(b"9.5")
    file.write_text("ben = 10")
    eventually(lambda: status("ben").endswith(b"required=10.0"))
    onlearn_client.learn("mail", mixed, "spam", user="ben")
    assert status("ben").startswith(b"Yes")


def test_a_forwarded_report_teaches_what_it_has_attached(start, onlearn_client, folder):
    spamd = start("--report-socket", socket := str(folder / "s"))

    def send(raw, user="ana"):
        return script("onlearn-report", raw, "spam", user, ONLEARN_REPORT_SOCKET=socket)

    assert spamd.spamc(b"", "-K").returncode == 0
    assert [send(report(SPAM, HAM)), send(SPAM), send(report(SPAM), "")] == [0, 65, 77]
    assert lessons(onlearn_client, None) == [(identity(SPAM), "spam"), (identity(HAM), "spam")]
    spamd.process.terminate()
    spamd.process.wait()
    assert send(report(SPAM)) == 75


def test_a_lesson_is_about_the_message_inside_spamassassins_wrapper(start, onlearn_client, folder):
    spamd, wrapped = start("--teach-socket", socket := str(folder / "s")), wrapped_by_spamassassin(HAM)
    assert spamd.spamc(b"", "-K").returncode == 0
    env = {"ONLEARN_TEACH_SOCKET": socket, "ONLEARN_SPOOL": str(folder)}
    assert script("dovecot/onlearn/teach", wrapped, "ham", "ana", **env) == 0
    assert lessons(onlearn_client, "ana") == [(identity(HAM), "ham")]
    assert carry_out(forget_plan("mail", wrapped, "ana"), onlearn_client.request)["changed"]
    assert lessons(onlearn_client, "ana") == []


def test_lessons_made_while_the_daemon_is_down_are_taught_later_and_in_order(start, tmp_path, folder):
    daemon, spool = Daemon(tmp_path / "data"), tmp_path / "spool"
    spool.mkdir()
    env = {"ONLEARN_TEACH_SOCKET": str(folder / "s"), "ONLEARN_SPOOL": str(spool)}
    assert script("dovecot/onlearn/teach", SPAM, "spam", "Ana B", **env) == 0
    (tmp_path / "secret").write_bytes(b"ham ana b\n" + HAM)
    (spool / "0").symlink_to(tmp_path / "secret")
    spamd = start(
        "--connect",
        daemon.endpoint,
        "--wait",
        "0.2",
        "--teach-socket",
        str(folder / "s"),
        "--spool",
        str(spool),
    )
    assert spamd.spamc(SPAM).returncode == 74
    assert script("dovecot/onlearn/teach", SPAM, "ham", "Ana B", **env) == 0
    with daemon, Client(daemon.endpoint) as client:
        eventually(lambda: not list(spool.iterdir()))
        assert script("dovecot/onlearn/teach", HAM, "ham", "Ana B", **env) == 0
        assert lessons(client, "ana b") == [
            (identity(SPAM), "spam"),
            (identity(SPAM), "ham"),
            (identity(HAM), "ham"),
        ]
    assert not list(spool.iterdir())
