import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

from examples import faces
from tests.support.daemons import ROOT

GUIDE = (ROOT / "docs/images.md").read_text()


def cartoon(random, side):
    face = Image.new("L", (76, 76), int(random.integers(150, 230)))
    for box in ((10, 12, 28, 24), (48, 12, 66, 24), (33, 38, 43, 45), (20, 56, 56, 66)):
        ImageDraw.Draw(face).ellipse(list(box + random.uniform(-2, 2, 4)), fill=int(random.integers(80)))
    return face.resize((side, side))


def clutter(random, side):
    noise = Image.fromarray(random.integers(256, size=(side // 5, side // 5), dtype=np.uint8))
    return noise.resize((side, side)).filter(ImageFilter.GaussianBlur(1))


def test_the_example_learns_cartoon_faces_and_boxes_them_at_two_sizes(
    onlearn_daemon, onlearn_client, tmp_path
):
    random = np.random.default_rng(0)
    stacks = {"train_faces": cartoon, "train_nonfaces": clutter}
    np.savez(
        tmp_path / "cbcl.npz",
        **{name: [np.asarray(make(random, 19)) for _ in range(300)] for name, make in stacks.items()},
    )
    photograph, planted = clutter(random, 200), [(20, 110, 40), (100, 30, 80)]
    for left, top, side in planted:
        photograph.paste(cartoon(random, side), (left, top))
    photograph.save(tmp_path / "party.jpg")

    def run(*arguments):
        command = [sys.executable, ROOT / "examples/faces.py", *arguments]
        env = {**os.environ, "ONLEARN_ENDPOINT": onlearn_daemon.endpoint}
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True)

    learn, find = (line.split() for line in re.findall(r"^python examples/faces.py (.*)", GUIDE, re.M))
    assert int(run(*learn, "--rounds", "2").split()[0]) > 0
    boxes = re.findall(r"left (\d+), top (\d+), side (\d+)", run(*find))
    for (left, top, side), (x, y, size) in zip(sorted(np.array(boxes, int).tolist()), planted, strict=True):
        assert (left + side / 2, top + side / 2) == pytest.approx((x + size / 2, y + size / 2), abs=4)
        # The usual test of a detection: the two boxes share at least half of their union.
        assert 0.5 <= (side / size) ** 2 <= 2
    with Image.open(tmp_path / "boxed/party.faces.png") as marked:
        assert marked.getpixel((int(boxes[0][0]) + 1, int(boxes[0][1]) + 9)) == (0, 255, 0)


def test_overlapping_hits_merge_and_a_lone_one_is_dropped():
    hits = np.array([[10, 10, 20], [12, 10, 20], [10, 12, 20], [12, 12, 20], [80, 80, 20]], float)
    assert faces.merge(hits) == [(11, 11, 20, 4)]
    assert faces.merge(hits[:0]) == []


def test_the_guides_examples_run(onlearn_daemon, onlearn_client, monkeypatch, tmp_path):
    random = np.random.default_rng(0)
    for label, make in (("ada", cartoon), ("ben", clutter)):
        (tmp_path / "people" / label).mkdir(parents=True)
        for number in range(3):
            make(random, 40).save(tmp_path / "people" / label / f"{number}.jpg")
    cartoon(random, 60).save(tmp_path / "visitor.jpg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ONLEARN_ENDPOINT", onlearn_daemon.endpoint)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    script = re.search(r"```sh\n(.*?)```", GUIDE, re.S)[1]
    assert "ada" in subprocess.check_output(["sh", "-e", "-c", script], text=True).splitlines()[-1]
    exec(re.search(r"```python\n(.*?)```", GUIDE, re.S)[1], {})
    assert onlearn_client.describe("scenes")["learned"] == 2
