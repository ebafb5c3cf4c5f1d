"""The CPU time of one `onlearn filter`, beside that of a Python that only imports ZeroMQ and msgpack.

python -m benchmarks.mail_filter
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.measuring import Figure, report
from onlearn.client.private import PrivateDaemon

RUNS = 20
MESSAGE = b"From: ana@example.org\nSubject: Minutes\n\n" + b"The notes from Tuesday are on the wiki.\n" * 100


def cpu_ms(command: list[str], env: dict[str, str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, input=MESSAGE, stdout=subprocess.DEVNULL, env=env, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, PrivateDaemon(Path(folder, "data")) as daemon:
        # An installed package has its bytecode, whatever this shell says about writing it.
        env = {**os.environ, "ONLEARN_ENDPOINT": daemon.endpoint, "PYTHONPYCACHEPREFIX": f"{folder}/bytecode"}
        env.pop("PYTHONDONTWRITEBYTECODE", None)
        commands = [
            [sys.executable, "-m", "onlearn", "filter", "-p", "-e"],
            [sys.executable, "-c", "import zmq, msgpack"],
        ]
        runs = [[cpu_ms(command, env) for command in commands] for _ in range(1 + RUNS)]
    ours, bare = map(median, zip(*runs[1:], strict=True))
    report(
        [
            Figure("onlearn filter -p -e, CPU ms", ours),
            Figure("importing zmq and msgpack, CPU ms", bare),
            Figure("ratio", ours / bare, 3),
        ]
    )


if __name__ == "__main__":
    main()
