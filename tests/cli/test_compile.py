import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from onlearn import Client
from onlearn.testing import Daemon
from tests.support.daemons import eventually, install


def compile_ahead(*arguments, **variables):
    command = [sys.executable, "-m", "onlearn", "compile", *arguments]
    return subprocess.run(command, env={**os.environ, **variables}, capture_output=True, text=True)


def test_afterwards_a_daemon_compiles_nothing(tmp_path):
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}
    # What other tests have compiled spares this one most of the shared kernels.
    if shared := os.environ.get("NUMBA_CACHE_DIR"):
        for path in Path(shared).glob("*/*.nbc"):
            if not path.name.startswith(("perceptron", "metrics", "measuring")):
                (folder := tmp_path / "kernels" / path.parent.name).mkdir(parents=True, exist_ok=True)
                shutil.copy(path, folder)
    done = compile_ahead("--extractor", "vector", "--learner", "perceptron", **cache)
    assert (done.returncode, done.stdout) == (0, "vector with perceptron: classify\n"), done.stderr
    compiled = set(tmp_path.rglob("*.nbc"))
    assert any(path.name.startswith("perceptron") for path in compiled)

    xs = np.random.default_rng(0).normal(size=(500, 7)).astype(np.float32)
    with Daemon(tmp_path / "data", env=cache) as daemon, Client(daemon.endpoint) as client:
        client.create("m", "vector", "perceptron")
        client.learn_many("m", xs, xs.argmax(axis=1))
        client.learn("m", xs[0], 3, weight=2)
        assert client.predict("m", xs[1])["label"] == xs[1].argmax()
    assert set(tmp_path.rglob("*.nbc")) == compiled


def test_a_pair_that_cannot_work_is_refused_with_the_cause():
    done = compile_ahead("--extractor", "vector", "--learner", "spam")
    assert done.returncode == 1 and "spam takes tokens" in done.stderr
    assert "perceptron" in compile_ahead("--learner", "perceptorn").stderr


def test_a_pair_that_takes_no_users_lessons_is_compiled_all_the_same():
    done = compile_ahead("--extractor", "record", "--learner", "nearest_hull")
    assert (done.returncode, done.stdout) == (0, "record with nearest_hull: classify\n"), done.stderr


def test_a_pair_that_refuses_the_examples_is_named():
    done = compile_ahead("--learner", "threshold_network")
    assert done.returncode == 1 and "Skipped vector with threshold_network" in done.stderr
    assert "takes 2 numbers per sample, not 3" in done.stderr


FAULTY = """
from onlearn.sdk import SampleLearner, hookimpl

class Faulty(SampleLearner):
    name = "faulty"

    def shapes(self, labels, width):
        return {}

    def learn_one(self, x, y, weight):
        self.settings.misspelt

    def score_one(self, x):
        return [1.0]

@hookimpl
def onlearn_learners():
    return [Faulty]
"""


def test_what_the_daemon_logged_of_faulty_plugins_is_passed_on(tmp_path):
    install(tmp_path, "faulty", "faulty", FAULTY)
    install(tmp_path, "unmarked", "unmarked", FAULTY.replace("@hookimpl", ""))
    install(tmp_path, "unlisted", "unlisted", FAULTY.replace("[Faulty]", "Faulty"))
    path = os.pathsep.join([str(tmp_path), *sys.path])
    done = compile_ahead("--extractor", "vector", "--learner", "faulty", PYTHONPATH=path)
    assert (done.returncode, done.stdout) == (1, "")
    assert "a plugin failed in vector with faulty (classify)" in done.stderr
    assert "self.settings.misspelt" in done.stderr
    assert "unmarked could not be loaded: it offers nothing" in done.stderr
    assert "unlisted could not be loaded: onlearn_learners must return a list" in done.stderr


def family_of(process):
    children = [
        int(child)
        for tasks in Path(f"/proc/{process}/task").glob("*/children")
        for child in tasks.read_text().split()
    ]
    return [*children, *(each for child in children for each in family_of(child))]


def is_running(process):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize(("end", "sign"), [("stop", "*.nbc"), ("kill", "*.nbc"), ("stop", "journal.db")])
def test_a_new_daemon_compiles_at_low_priority_and_leaves_nothing_behind(tmp_path, end, sign):
    """It is ended once a kernel has been compiled, or while the private daemons are starting."""
    (scratch := tmp_path / "tmp").mkdir()
    kernels = tmp_path / "kernels"
    variables = {"NUMBA_CACHE_DIR": str(kernels), "ONLEARN_COMPILE_AHEAD": "true", "TMPDIR": str(scratch)}
    with Daemon(tmp_path / "data", env=variables) as daemon:
        eventually(lambda: any(kernels.rglob(sign)) or any(scratch.rglob(sign)), 500)
        helpers = family_of(daemon.process.pid)
        assert {os.getpriority(os.PRIO_PROCESS, each) for each in helpers} == {19}
        getattr(daemon, end)()
        eventually(lambda: not any(map(is_running, helpers)), 300)
    assert not list(scratch.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_daemon_stops_although_its_helper_gets_no_turn(tmp_path):
    """A busy machine gives the lowest priority next to none, and a restart must not wait for it."""
    variables = {"NUMBA_CACHE_DIR": str(tmp_path / "kernels"), "ONLEARN_COMPILE_AHEAD": "true"}
    with Daemon(tmp_path / "data", env=variables) as daemon:
        helper = eventually(lambda: family_of(daemon.process.pid), 500)[0]
        eventually(lambda: os.getpriority(os.PRIO_PROCESS, helper) == 19, 500)
        os.kill(helper, signal.SIGSTOP)
        try:
            assert daemon.stop() == 0
        finally:
            with suppress(ProcessLookupError):
                os.kill(helper, signal.SIGCONT)
        eventually(lambda: not is_running(helper), 300)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_new_daemon_loads_the_compiler_before_its_first_model(tmp_path):
    variables = {"NUMBA_CACHE_DIR": str(tmp_path / "kernels"), "ONLEARN_COMPILE_AHEAD": "true"}
    with Daemon(tmp_path / "data", env=variables) as daemon:
        assert eventually(lambda: "llvmlite" in Path(f"/proc/{daemon.process.pid}/maps").read_text(), 500)


def test_a_mark_of_compiling_lasts_until_its_file_changes(tmp_path):
    (script := tmp_path / "marked.py").write_text(
        "from onlearn._jit_cache import Mark\ndef work(): pass\nprint(Mark(work).is_due)\nMark(work).set()\n"
    )
    run = partial(subprocess.check_output, [sys.executable, script], env={"NUMBA_CACHE_DIR": str(tmp_path)})
    assert [run(), run()] == [b"True\n", b"False\n"]
    script.write_text(f"{script.read_text()}# upgraded\n")
    assert run() == b"True\n"
