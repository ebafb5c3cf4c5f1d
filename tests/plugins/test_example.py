"""Installs the example distribution, and runs the plugin guide against it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from onlearn import Client, errors
from onlearn.testing import Daemon

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "plugins" / "example"
GUIDE = (ROOT / "docs" / "plugins.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)
SOURCES = [path.read_text(encoding="utf-8") for path in sorted(EXAMPLE.glob("onlearn_example/*.py"))]


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--disable-pip-version-check"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *offline, "--target", folder / "site", EXAMPLE], check=True
    )
    with Daemon(folder / "data", env={"PYTHONPATH": str(folder / "site")}) as running:
        yield running


def test_the_guide_shows_the_examples_own_files():
    assert len(SOURCES) == 3
    assert all(source in BLOCKS for source in SOURCES)
    assert re.search(r"```toml\n(.*?)```", GUIDE, re.DOTALL)[1] in (EXAMPLE / "pyproject.toml").read_text()


def test_the_guides_programs_run(daemon):
    programs = [block for block in BLOCKS if block not in SOURCES]
    environment = {**os.environ, **daemon.env, "ONLEARN_ENDPOINT": daemon.endpoint}
    subprocess.run([sys.executable, "-c", "\n".join(programs)], env=environment, check=True)
    with Client(daemon.endpoint) as client:
        assert client.describe("language")["learned"] == 6


def test_the_example_extractor_recommends_its_learner_and_rejects_with_its_own_words(daemon):
    with Client(daemon.endpoint) as client:
        client.create("recommended", "letters")
        assert client.describe("recommended")["learner"] == {"name": "nearest_mean", "span": 1000}
        with pytest.raises(errors.Invalid, match="x must be text"):
            client.learn("recommended", 7, "seven")


def test_the_example_learner_takes_a_built_in_extractor_and_survives_a_restart(daemon):
    question = {"colour": "red", "grams": 6}
    with Client(daemon.endpoint) as client:
        client.create("fruit", "record", "nearest_mean")
        fruit = [{"colour": "red", "grams": 5}, {"colour": "green", "grams": 900}]
        client.learn_many("fruit", fruit * 5, ["cherry", "melon"] * 5)
        before = client.predict("fruit", question)["scores"]
    daemon.stop()
    daemon.start()
    with Client(daemon.endpoint) as client:
        assert client.predict("fruit", question)["scores"] == before
    assert before[0][0] == "cherry"
