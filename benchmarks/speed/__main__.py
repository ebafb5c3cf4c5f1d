"""python -m benchmarks.speed [--data FOLDER] [PART...]. The pens and spamd need the folder."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.speed import commands, mail, pens, sockets
from onlearn import Client
from onlearn.testing import Daemon

PARTS = {
    "round_trips": sockets.round_trips,
    "rates": sockets.rates,
    "floors": sockets.floors,
    "learners": sockets.learners,
    "two_models": sockets.two_models,
    "pens": pens.pens,
    "spamd": mail.spamd,
    "large_file": commands.large_file,
    "starts": commands.starts,
    "first_answers": commands.first_answers,
    "growth": sockets.growth,
}
NEED_DATA = ("pens", "spamd")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--data", type=Path)
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.isolated:
        # A network namespace of its own, with loopback alone, for Vowpal Wabbit's daemon.
        again = [sys.executable, "-m", "benchmarks.speed", "--isolated", *sys.argv[1:]]
        os.execvp("unshare", ["unshare", "--net", "--map-root-user", *again])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    met = True
    for name in arguments.parts or PARTS:
        if name in NEED_DATA and arguments.data is None:
            print(f"{name}: left out; pass --data")
            continue
        with (
            tempfile.TemporaryDirectory() as scratch,
            Daemon(Path(scratch) / "data") as daemon,
            Client(daemon.endpoint) as client,
        ):
            for row in PARTS[name](client, arguments.data if name in NEED_DATA else Path(scratch)):
                print(row, flush=True)
                met &= row.met
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
