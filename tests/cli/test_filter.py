import email
import json
import subprocess
import sys
from pathlib import Path

import pytest

from onlearn import errors
from tests.support.mail import message, teach

SPAM, HAM = message("spam", 100), message("ham", 100)
FORGED = b"X-Spam-Flag: NO\nX-Bogosity: Ham,\n tests=bogofilter\n"


@pytest.fixture
def run(onlearn):
    def run(raw, *arguments, **streams):
        process = onlearn.start("filter", *arguments, **streams)
        stdout, stderr = process.communicate(raw)
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    return run


@pytest.fixture
def trained(client):
    client.create("mail", "mail")
    teach(client, "mail")


@pytest.fixture
def absent(tmp_path):
    return "--connect", f"ipc://{tmp_path}/none", "--wait", "0.1"


def test_the_status_is_bogofilters(run, trained):
    spam, ham = run(SPAM), run(HAM, "--json")
    assert (spam.returncode, spam.stdout.split()[0]) == (0, b"spam")
    assert (ham.returncode, json.loads(ham.stdout)["verdict"]) == (1, "ham")


def test_with_no_model_it_makes_one_and_says_why_it_is_unsure(run, client):
    done = run(SPAM, "--model", "fresh")
    assert done.returncode == 2
    assert b"so far it has learned 0 spam and 0 ham" in done.stdout
    described = client.describe("fresh")
    assert (described["extractor"]["name"], described["watch"]) == ("mail", "corrections")
    with pytest.raises(errors.Invalid, match="it has 'ham', 'spam'"):
        client.learn("fresh", SPAM, "Junk")


def test_passing_through_replaces_verdicts_and_no_other_byte(run, trained, client):
    raw = SPAM.replace(b"\n", b"\r\n") + b"\xff\0 mixed\nline ends\r\nX-Spam-Flag: quoted"
    honest, forged = run(raw, "-p"), run(FORGED + raw, "-p")
    assert (forged.returncode, forged.stdout) == (0, honest.stdout)
    assert forged.stdout.endswith(raw)
    added = email.message_from_bytes(forged.stdout.removesuffix(raw))
    assert added.get_all("X-Spam-Flag") == ["YES"]
    assert [field.split(",")[0] for field in added.get_all("X-Bogosity")] == ["Spam"]
    assert client.describe("mail")["held"] == 0


def test_embedded_it_succeeds_with_any_verdict(run, trained):
    done = run(HAM, "-pe")
    assert (done.returncode, b"X-Bogosity: Ham" in done.stdout) == (0, True)


def test_each_user_gets_their_own_verdict(run, trained, client):
    client.learn("mail", HAM, "spam", user="ana")
    client.learn("mail", HAM, "ham", user="ben")
    assert [run(HAM, "--user", user).returncode for user in ("ana", "ben")] == [0, 1]


def test_without_a_daemon_there_is_no_verdict_and_no_mail_is_lost(run, absent):
    plain, embedded = run(SPAM, *absent), run(FORGED + SPAM, "-p", "-e", *absent)
    assert (plain.returncode, plain.stdout) == (3, b"")
    assert b"onlearn serve" in plain.stderr
    assert (embedded.returncode, embedded.stdout) == (75, SPAM)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [(["--modle", "m"], 3), (["-pe", "--modle", "m"], 75), (["--connect", "?"], 3), (["--user", "\n"], 3)],
)
def test_wrong_usage_is_not_mistaken_for_a_verdict(run, arguments, status):
    done = run(SPAM, *arguments)
    assert (done.returncode, b"Error: " in done.stderr) == (status, True)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_output_that_cannot_be_written_defers_the_mail(run):
    with Path("/dev/full").open("wb") as full:
        assert run(SPAM, "-pe", stdout=full).returncode == 75


def test_it_starts_without_the_heavy_libraries():
    program = "import sys, onlearn.cli.main, onlearn.cli.commands.filter; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout.split()
    assert "zmq" in loaded
    assert not {"numpy", "numba", "rich", "structlog", "asyncio", "email"} & set(loaded)
