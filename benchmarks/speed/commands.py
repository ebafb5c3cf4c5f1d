"""Whole commands, from start to exit."""

import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measuring import memory, timed_start
from benchmarks.speed import peers
from benchmarks.speed.rows import Row, compared, seconds
from benchmarks.speed.sockets import made, new_model
from onlearn import Client
from onlearn.cli.exercises import installed_extractors
from onlearn.testing import Daemon

ONLEARN = str(Path(sys.executable).with_name("onlearn"))
_RESIDENT = "import numba; print(open('/proc/self/statm').read().split()[1])"


def milliseconds(*command: object, text: bytes = b"", good: tuple[int, ...] = (0,)) -> float:
    started = time.perf_counter()
    done = subprocess.run(list(map(str, command)), input=text, capture_output=True)
    assert done.returncode in good, done.stderr
    return 1000 * (time.perf_counter() - started)


def large_file(client: Client, folder: Path) -> Iterator[Row]:
    xs, ys = made(1_000_000)
    table, lines = folder / "rows.csv", folder / "rows.vw"
    header = ",".join([*(f"x{column}" for column in range(16)), "label"])
    np.savetxt(table, np.column_stack([xs, ys]), ["%.4f"] * 16 + ["%d"], ",", header=header, comments="")
    lines.write_bytes(peers.in_its_format(xs, ys))

    def ours() -> float:
        client.create("file", "vector", "widrow_hoff")
        taken = milliseconds(ONLEARN, "learn", "file", table, "--connect", client.endpoint)
        assert client.describe("file")["learned"] == len(ys)
        client.drop("file")
        return taken

    theirs = partial(milliseconds, *peers.VOWPAL_WABBIT, "-d", lines)
    yield compared("a million rows of CSV, beside Vowpal Wabbit", ours, theirs, "ms", at_most=0.8)


def starts(client: Client, folder: Path) -> Iterator[Row]:
    client.create("mail", "mail")
    client.learn_many("mail", [b"Subject: pills\n\nbuy", b"Subject: lunch\n\nnoon"], ["spam", "ham"])
    command = (ONLEARN, "filter", "--model", "mail", "--connect", client.endpoint)
    yield compared(
        "onlearn filter, beside importing zmq and msgpack",
        partial(milliseconds, *command, text=b"Subject: hello\n\nthere", good=(0, 1, 2)),
        partial(milliseconds, sys.executable, "-c", "import zmq, msgpack"),
        "ms",
        at_most=3,
    )

    def numba_memory() -> float:
        return int(subprocess.check_output([sys.executable, "-c", _RESIDENT])) / 256

    def numba_time() -> float:
        # Until it has imported, as the daemon is timed until it is ready. Leaving takes a while too.
        with subprocess.Popen([sys.executable, "-uc", _RESIDENT], stdout=subprocess.PIPE) as process:
            assert process.stdout is not None
            return 1000 * seconds(process.stdout.readline)

    with Daemon(folder / "idle") as daemon:

        def restart() -> float:
            daemon.stop()
            return 1000 * timed_start(daemon)

        yield compared("the daemon's start, beside importing numba", restart, numba_time, "ms", at_most=2)
        yield compared(
            "its idle memory, beside numba's", partial(memory, daemon), numba_memory, "MiB", at_most=1.5
        )
        with Client(daemon.endpoint) as own:
            first = 1000 * seconds(partial(new_model, own))
        yield Row("its first model and lessons, which load the kernels", first, None, "ms", first)
        yield compared("its memory after that, beside numba's", partial(memory, daemon), numba_memory, "MiB")


def first_answers(client: Client, folder: Path) -> Iterator[Row]:
    """With no kernel compiled when the daemon starts, as after an installation."""
    fresh = {"NUMBA_CACHE_DIR": str(folder / "kernels"), "ONLEARN_COMPILE_AHEAD": "true"}
    extractors = installed_extractors()
    with Daemon(folder / "fresh", env=fresh) as daemon:
        time.sleep(60)
        with Client(daemon.endpoint) as own:
            for name in ("vector", "record", "text", "mail", "ink", "ink_line", "hog"):
                first, second = extractors[name].examples[:2]
                labels = ("ham", "spam") if name == "mail" else ("o", "l")
                started = time.perf_counter()
                own.create(name, name)
                own.learn_many(name, [first, second], labels)
                own.predict(name, first)
                taken = 1000 * (time.perf_counter() - started)
                yield Row(f"a new model to its first answer, {name}", taken, None, "ms", taken, at_most=1000)
