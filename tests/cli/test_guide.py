import os
import re
import subprocess
import sys
from pathlib import Path

GUIDE = (Path(__file__).parents[2] / "docs/command-line.md").read_text()


def test_the_guides_examples_run(onlearn, client):
    script = "".join(re.findall(r"```sh\n(.*?)```", GUIDE, re.S))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["sh", "-e", "-c", script], env={**os.environ, "PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "\nbanana\tbanana=" in done.stdout
    assert [entry["model"] for entry in client.models()["models"]] == ["fruit", "fruit-before"]
    assert client.describe("fruit")["learner"]["name"] == "perceptron"
