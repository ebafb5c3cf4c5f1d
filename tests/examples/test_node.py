import shutil
import subprocess
import sys

import pytest

from tests.support.daemons import ROOT

EXAMPLE = ROOT / "examples/node"

pytestmark = pytest.mark.skipif(
    not (shutil.which("node") and (EXAMPLE / "node_modules").exists()),
    reason="needs Node.js, and `npm install` in examples/node",
)


def run(*arguments):
    return subprocess.run(["node", EXAMPLE / "handwriting.js", *arguments], capture_output=True, text=True)


def test_it_reads_a_digit_and_teaches_a_new_symbol(onlearn_daemon, onlearn_client):
    alphabet = ["alphabet", "pad", "--only", "digits", "--connect", onlearn_daemon.endpoint]
    subprocess.run([sys.executable, "-m", "onlearn", *alphabet], check=True, capture_output=True)
    done = run(onlearn_daemon.endpoint)
    assert done.stdout == "first drawing: 7\nsecond drawing: unfamiliar\nafter one lesson: ★\n", done.stderr
    assert onlearn_client.history("pad", user="example")["samples"] == []


def test_it_passes_on_the_daemons_refusal(onlearn_daemon, onlearn_client):
    done = run(onlearn_daemon.endpoint, "absent")
    assert done.returncode == 1 and "there is no model 'absent'" in done.stderr


def test_it_says_what_an_endpoint_looks_like():
    done = run("localhost:5555")
    assert done.returncode == 1 and done.stderr.startswith("localhost:5555 is not an endpoint")
