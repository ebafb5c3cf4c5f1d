# ruff: noqa: F811
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from onlearn.io.feeder import Skip
from tests.cli.reading import learn, lessons  # noqa: F401
from tests.client.relay import until


def table(count, bad=None):
    return "p,label\n" + "".join(f"{'oops' if n == bad else n},{'ab'[n % 2]}\n" for n in range(count))


def numbers(lessons):
    return [x[0] for x, _ in lessons()]


@pytest.mark.parametrize("mended", [True, False])
def test_going_on_as_the_error_says_learns_each_row_once(learn, lessons, mended):
    Path("g.csv").write_text(table(7000, bad=5000))
    error = learn(table(10), "g.csv", extractor="vector", status=1).stderr
    assert "g.csv, line 5002, column 1 ('p'): " in error
    assert "(5,010 samples learned before it)" in error
    after_mending, leaving_out = re.findall(r"--skip (\d+)", error)
    if mended:
        Path("g.csv").write_text(table(7000))
    learn(table(10), "g.csv", "--skip", after_mending if mended else leaving_out)
    assert numbers(lessons) == [*range(10), *(n for n in range(7000) if mended or n != 5000)]


def test_a_row_that_the_daemon_refuses_inside_a_block_is_named(learn, client):
    content = table(3000).replace("\n2500,a\n", f"\n2500,{'a' * 2000}\n")
    error = learn(content, extractor="vector", status=1).stderr
    assert "line 2502: a label may have" in error
    learn(content, "--skip", re.findall(r"--skip (\d+)", error)[1])
    assert client.describe("m")["learned"] == 2999


def test_bad_rows_can_be_left_out_and_still_count_for_skip(learn, lessons):
    content = 'p,label\n0,a\nx,a\n2,a\n3\n4,a\n5,"a\n'
    error = learn(content, "--skip-bad", extractor="vector", status=1).stderr
    assert re.findall(r"line (\d).*\(left out\)", error) == ["3", "5"]
    assert error.endswith("--skip 5\n")
    learn(content.replace('"', ""), "--skip", "5")
    assert numbers(lessons) == [0, 2, 4, 5]
    assert "past the end" in learn(content.replace('"', ""), "--skip", "7", status=1).stderr


@pytest.mark.parametrize(("sent", "expected"), [(True, [0, 1, 2, 3]), (False, [1, 2, 3])])
def test_the_daemon_says_whether_a_batch_in_doubt_was_learned(learn, lessons, client, sent, expected):
    client.create("m", "vector", "widrow_hoff")
    once = (f"abc{int(sent)}", 1)
    if sent:
        client.request("learn_many", model="m", xs=[[0], [1]], ys=["a", "b"], once=once)
    for _ in range(2):
        assert Skip(1, 2, once).settled(client, "m") == (2 if sent else 1)
    learn(table(4), "--skip", str(Skip(1, 2, once)))
    assert numbers(lessons) == expected


@pytest.mark.parametrize("stop", ["interrupt", "crash"])
def test_going_on_after_a_stop_in_mid_batch_learns_each_row_once(
    learn, onlearn, onlearn_daemon, client, lessons, stop
):
    client.create("m", "vector", "widrow_hoff")
    first, rest = table(10).encode(), table(20_000).encode()
    with onlearn.start("learn", "m", "-", "--wait", "1", bufsize=0) as process:
        process.stdin.write(first)
        until(lambda: client.describe("m")["learned"] == 10)
        onlearn_daemon.process.send_signal(signal.SIGSTOP)
        try:
            # More than a pipe holds, so that the command is at work on it when the write ends.
            process.stdin.write(rest[len(first) :])
            if stop == "crash":
                onlearn_daemon.kill()
            else:
                process.send_signal(signal.SIGINT)
            error = process.stderr.read().decode()
        finally:
            onlearn_daemon.process.send_signal(signal.SIGCONT)
    if stop == "crash":
        onlearn_daemon.start()
    learn(rest, "--skip", re.search(r"--skip (\S+)", error)[1])
    assert numbers(lessons) == list(range(20_000))


def test_epochs_repeat_the_rows_and_shuffle_orders_each_pass_anew(learn, lessons):
    assert "60 samples in 3 epochs" in learn(table(20), "--epochs", "3", extractor="vector").stdout
    assert numbers(lessons) == list(range(20)) * 3
    learn(table(20), "--epochs", "2", "--shuffle")
    shuffled = numbers(lessons)[60:]
    assert sorted(shuffled[:20]) == sorted(shuffled[20:]) == list(range(20))
    assert list(range(20)) != shuffled[:20] != shuffled[20:]
    learn(table(20), "--epochs", "2", "--shuffle", "--skip", "25")
    assert numbers(lessons)[100:] == shuffled[25:]
    learn(table(20), "--shuffle", "--seed", "1")
    assert numbers(lessons)[115:] != shuffled[:20]


def test_later_epochs_have_ids_of_their_own(learn, onlearn):
    for _ in range(2):
        learn("key,p,label\nk,1,a\n", "--id", "key", "--epochs", "2", "--user", "ann")
    assert [(row["id"], row["user"]) for row in onlearn.json("history", "m")] == [
        ("k", "ann"),
        ("k#2", "ann"),
    ]


def test_a_set_for_passes_is_checked_whole_before_any_is_learned(learn, lessons):
    assert "line 7, column 1" in learn(table(9, bad=5), "--shuffle", status=1).stderr
    assert lessons() == []


def test_learning_a_table_imports_neither_numpy_nor_numba(onlearn, client):
    client.create("m", "vector", "widrow_hoff")
    Path("f.csv").write_text(table(5000))
    command = [sys.executable, "-X", "importtime", "-m", "onlearn", "learn", "m", "f.csv"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "onlearn.io.blocks" in imported
    assert not re.search(r"\| +(numpy|numba)\b", imported)


def test_a_batch_learner_answers_from_the_whole_file(learn, client):
    client.create("m", "record", "one_r")
    content = "key,kind,label\n" + "".join(
        f"k{n},{kind},{kind}\n" for n, kind in enumerate("a" * 14 + "bbbb")
    )
    learn(content, "--id", "key")
    assert client.predict("m", {"kind": "b"})["label"] == "b"
    seq = client.status("m")["seq"]
    learn(content, "--id", "key")
    assert client.status("m")["seq"] == seq
