import re
import subprocess
import sys
from pathlib import Path

EXAMPLES = re.findall(
    r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/client.md").read_text(), re.S
)


def test_the_guides_programs_run(onlearn_daemon, onlearn_client, monkeypatch, tmp_path):
    monkeypatch.setenv("ONLEARN_ENDPOINT", onlearn_daemon.endpoint)
    monkeypatch.chdir(tmp_path)
    for example in EXAMPLES:
        exec(example, {})
    assert [entry["model"] for entry in onlearn_client.models()["models"]] == [
        "fruit",
        "fruit-copy",
        "larger",
    ]


def test_the_guides_test_passes_in_a_project_of_its_own(tmp_path):
    (tmp_path / "test_example.py").write_text(EXAMPLES[-1])
    command = [sys.executable, "-m", "pytest", "-q", f"--basetemp={tmp_path / 'scratch'}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "1 passed" in done.stdout, done.stdout
