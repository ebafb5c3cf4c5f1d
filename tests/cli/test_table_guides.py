"""The guides for tables run as they stand, from the export to the served model."""

import csv
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from onlearn import Client
from tests.support.guides import blocks, shell


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Runs a page's commands beside the daemon that it starts, on a free port. Gives their output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("ONLEARN_CONSOLE_TOKEN", "for-the-guides")
    command = ["onlearn", "serve", "--http", "127.0.0.1:0", "--data", "data", "--listen", "ipc://s"]

    def follow(page):
        assert "$ onlearn serve --http 127.0.0.1:8750" in blocks(page, "console")[0]
        script = "".join(blocks(page, "sh")).replace("http://127.0.0.1:8750/", url)
        return shell(script).stdout

    monkeypatch.setenv("ONLEARN_ENDPOINT", "ipc://s")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as daemon:
        url = daemon.stdout.readline().strip()
        yield follow
        daemon.terminate()


def rows(name):
    return list(csv.DictReader(Path(name).read_text().splitlines()))


def test_payments(follow):
    output = follow("payments.md")
    found, shown = (
        json.loads(re.search(r"--losses '(.*?)'", text)[1])
        for text in (output, "".join(blocks("payments.md", "sh")))
    )
    assert found[0] == pytest.approx(shown[0], abs=0.01)
    assert [row["Txn"] for row in rows("scores.csv")] == list(map(str, range(6000, 6200)))
    reply = json.loads(output.splitlines()[-1])
    assert reply["action"] == 1 and "unknown_fields" not in reply
    with Client() as client:
        about = client.describe("payments")
        assert (about["learned"], about["held"]) == (6002, 199)
        assert {each["default"] for each in client.held("payments")["samples"]} == {0}


def test_demand(follow):
    reply = json.loads(follow("demand.md").splitlines()[-1])
    # That Saturday's rule gives 513, and its noise a 90% interval that is 26 wide.
    assert reply["value"] == pytest.approx(513, abs=5)
    assert reply["interval"][1] - reply["interval"][0] == pytest.approx(26, abs=6)
    assert len(forecast := rows("forecast.csv")) == 28
    assert all(float(row["low"]) < float(row["value"]) < float(row["high"]) for row in forecast)


def test_the_pages_on_dataframes_and_records(onlearn, client):
    exec("".join(blocks("dataframes.md", "python")), {})
    assert client.describe("trips")["learned"] == 601
    onlearn(*shlex.split(blocks("records.md", "sh")[0])[1:])
    assert client.describe("orders")["extractor"]["fields"]["batch"] == "category"
