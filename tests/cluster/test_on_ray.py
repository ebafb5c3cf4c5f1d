import importlib.util
import subprocess
import sys

import pytest

from benchmarks.cluster_nodes import why_not_isolated
from tests.support.daemons import ROOT


@pytest.mark.timeout(1200)
def test_a_head_and_two_workers_lose_and_double_nothing_through_faults():
    if importlib.util.find_spec("ray") is None:
        pytest.skip("needs Ray: pip install 'onlearn[cluster]'")
    if problem := why_not_isolated():
        pytest.skip(problem)
    command = [sys.executable, "-m", "benchmarks.cluster", "short"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "node killed" in done.stdout
    assert "samples lost" in done.stdout
    assert "lines: wrong replies" in done.stdout
