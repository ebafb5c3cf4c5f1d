import os
import subprocess

import pytest

DESTRUCTIVE = [["drop", "m"], ["forget", "m", "--label", "2"], ["rollback", "m", "--before", "2001-01-01"]]


def ids(client, model="m"):
    return "".join(sample["id"] for sample in client.history(model)["samples"])


def answered(onlearn, arguments, answer):
    """Runs a command with a person at the terminal."""
    keyboard, terminal = os.openpty()
    with (
        os.fdopen(keyboard, "wb", 0) as keys,
        os.fdopen(terminal, "rb"),
        onlearn.start(*arguments, stdin=terminal) as process,
    ):
        keys.write(answer)
        return process.communicate()[1].decode(), process.returncode


@pytest.mark.parametrize("arguments", DESTRUCTIVE)
def test_with_no_input_a_destructive_command_refuses(onlearn, client, taught, arguments):
    with onlearn.start(*arguments, stdin=subprocess.DEVNULL) as process:
        assert b"--yes" in process.communicate()[1]
    assert (process.returncode, ids(client)) == (1, "abcd")


def test_a_silent_pipe_is_refused_rather_than_awaited(onlearn, client, taught):
    with onlearn.start("drop", "m") as process:
        assert process.wait() == 1
    assert ids(client) == "abcd"


def test_an_answer_may_be_piped_in(onlearn, client, taught):
    with onlearn.start("drop", "m") as process:
        assert b"4 samples" in process.communicate(b"y\n")[1]
    assert client.models()["models"] == []


@pytest.mark.parametrize(
    ("answer", "status", "left"), [(b"\n", 1, "abcd"), (b"no\n", 1, "abcd"), (b"Y\n", 0, "ac")]
)
def test_forget_shows_the_count_and_heeds_the_answer(onlearn, client, taught, answer, status, left):
    asked, returned = answered(onlearn, ["forget", "m", "--label", "2"], answer)
    assert "2 samples" in asked
    assert (returned, ids(client)) == (status, left)


def test_rollback_offers_to_fork_first_under_a_free_name(onlearn, client, taught):
    client.create("m-copy-1", "vector")
    first = client.history("m")["samples"][0]["seq"]
    asked, _ = answered(onlearn, ["rollback", "m", "--to", str(first)], b"f\n")
    assert "3 lessons" in asked
    assert (ids(client), ids(client, "m-copy-2")) == ("a", "abcd")


def test_a_script_can_count_fork_and_go_on(onlearn, client, taught):
    assert onlearn.json("forget", "m", "--id", "a", "--dry-run", "--yes")[0]["forgotten"] == 1
    assert onlearn.json("rollback", "m", "--before", "2001-01-01", "--dry-run")[0]["undone"] == 4
    result = onlearn("forget", "m", "--id", "a", "--id", "typo", "--fork", "kept", "--yes")
    assert "typo" in result.stderr
    assert (ids(client), ids(client, "kept")) == ("bcd", "abcd")


def test_nothing_is_erased_if_the_copy_cannot_be_made(onlearn, client, taught):
    client.create("kept", "vector")
    onlearn("forget", "m", "--id", "a", "--fork", "kept", "--yes", status=1)
    assert ids(client) == "abcd"


def answered_after(onlearn, arguments, meanwhile):
    keyboard, terminal = os.openpty()
    with (
        os.fdopen(keyboard, "wb", 0) as keys,
        os.fdopen(terminal, "rb"),
        onlearn.start(*arguments, stdin=terminal) as process,
    ):
        assert b"cannot be undone" in process.stderr.readline()
        meanwhile()
        keys.write(b"y\n")
        return process.communicate()[1].decode(), process.returncode


@pytest.mark.parametrize(
    ("arguments", "label", "status", "left"),
    [(DESTRUCTIVE[1], 2, 1, "abcde"), (DESTRUCTIVE[1], 1, 0, "ace"), (DESTRUCTIVE[2], 1, 1, "abcde")],
)
def test_an_answer_covers_only_what_was_counted(onlearn, client, taught, arguments, label, status, left):
    x = client.history("m")["samples"][0]["x"]
    said, returned = answered_after(onlearn, arguments, lambda: client.learn("m", x, label, id="e"))
    assert (returned, "nothing was changed" in said, ids(client)) == (status, bool(status), left)


@pytest.mark.parametrize("arguments", DESTRUCTIVE)
def test_an_answer_does_not_cover_a_model_that_took_the_name(onlearn, client, taught, arguments):
    client.fork("m", "other")
    said, returned = answered_after(onlearn, arguments, lambda: client.rename("m", "other", swap=True))
    assert (returned, "another model" in said, ids(client)) == (1, True, "abcd")
