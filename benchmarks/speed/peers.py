"""The programs that onlearn is measured beside."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

VOWPAL_WABBIT = [sys.executable, "-m", "vowpalwabbit", "--quiet", "--oaa", "10"]


@contextmanager
def _running(command: list[str]) -> Iterator[None]:
    with subprocess.Popen(command, start_new_session=True, stdout=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            # With the child that Vowpal Wabbit's daemon forks.
            os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def echo(folder: Path, commits: bool) -> Iterator[str]:
    endpoint, script = f"ipc://{folder}/echo-{commits}", str(Path(__file__).with_name("echo.py"))
    with _running([sys.executable, script, endpoint, *[f"{folder}/echo.db"] * commits]):
        yield endpoint


@contextmanager
def bare(folder: Path) -> Iterator[str]:
    endpoint = f"ipc://{folder}/bare"
    with _running([sys.executable, "-m", "benchmarks.speed.bare", endpoint, f"{folder}/bare.log"]):
        yield endpoint


def in_its_format(xs: NDArray[Any], ys: NDArray[Any]) -> bytes:
    line = "%d | " + " ".join(f"{column}:%.4f" for column in range(xs.shape[1])) + "\n"
    return "".join(line % (y + 1, *x) for x, y in zip(xs.tolist(), ys.tolist(), strict=True)).encode()


class Wabbit:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection

    def rate(self, lines: bytes) -> float:
        """Lessons a second, all sent without waiting and all answered."""
        count, answered, started = lines.count(b"\n"), 0, time.perf_counter()
        sender = threading.Thread(target=self._connection.sendall, args=(lines,))
        sender.start()
        while answered < count:
            answered += self._connection.recv(1 << 16).count(b"\n")
        sender.join()
        return count / (time.perf_counter() - started)


@contextmanager
def wabbit(folder: Path, *options: str) -> Iterator[Wabbit]:
    # Its daemon listens on every interface.
    if [name for _, name in socket.if_nameindex() if _is_up(name)] != ["lo"]:
        raise RuntimeError("Vowpal Wabbit's daemon may run only in a network namespace with loopback alone")
    port = folder / "port"
    port.unlink(missing_ok=True)
    daemon = ["--daemon", "--foreground", "-d", "/dev/null", "--num_children", "1", "--port", "0"]
    with _running([*VOWPAL_WABBIT, *daemon, "--port_file", str(port), *options]):
        deadline = time.monotonic() + 60
        while not (port.exists() and port.read_text().strip()) and time.monotonic() < deadline:
            time.sleep(0.01)
        with socket.create_connection(("127.0.0.1", int(port.read_text())), timeout=60) as connection:
            yield Wabbit(connection)


def _is_up(interface: str) -> bool:
    return bool(subprocess.check_output(["ip", "link", "show", "up", "dev", interface]))


def river_rate(learner: str, xs: NDArray[Any], ys: NDArray[Any]) -> float:
    """Each row is predicted and then learned, as onlearn does. River has no network that classifies."""
    from river import linear_model, multiclass, naive_bayes

    model = {
        "perceptron": multiclass.OneVsRestClassifier(linear_model.Perceptron()),
        "backprop": linear_model.SoftmaxRegression(),
        "naive_bayes": naive_bayes.GaussianNB(),
    }[learner]
    rows, started = [dict(enumerate(x)) for x in xs.tolist()], time.perf_counter()
    for x, y in zip(rows, ys.tolist(), strict=True):
        model.predict_one(x)
        model.learn_one(x, y)
    return len(rows) / (time.perf_counter() - started)
