import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from tests.support.daemons import ROOT
from tests.support.guides import blocks, shell


def run_examples(page):
    return shell("".join(blocks(page, "sh")))


def test_the_examples_on_files_run(onlearn, client):
    shown = blocks("files.md", "text")[0]
    assert " ".join(shown.split()) in run_examples("files.md").stderr
    assert [row["x"]["area"] for row in onlearn.json("history", "shops")][:3] == [41.5, 120, 64.5]


def test_the_examples_on_evaluating_run(onlearn, client):
    table = run_examples("evaluating.md").stdout
    assert re.findall(r"^(\S.*?)  +\d+\.\d\d%", table, re.M) == [
        "perceptron",
        "knn(k=3)",
        "majority",
        "no change",
    ]
    assert "Decision regions" in Path("rings.html").read_text()
    assert client.models()["models"] == []


def test_the_example_shows_priors_moving_the_boundary(onlearn, client):
    subprocess.run([sys.executable, ROOT / "examples/decision_regions.py", "widrow_hoff"], check=True)
    assert Path("regions.png").exists()
    pixels = np.asarray(Image.open("priors.png"))
    # The first label's region is the pale blue one.
    blue = [(panel == (198, 215, 246)).all(axis=2).sum() for panel in np.array_split(pixels, 5, axis=1)]
    assert blue == sorted(set(blue))
    assert client.models()["models"] == []
