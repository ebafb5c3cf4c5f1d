"""Compiles the default learners at the lowest priority, once for each installation and processor.

It stops when its standard input ends, so that it outlives not even a daemon that is killed.
"""

import os
import signal
import sys
import threading
import time
from collections import deque
from contextlib import ExitStack, suppress

from onlearn._jit_cache import Mark
from onlearn.cli.exercises import give_first_lessons, installed_extractors, put_to_work
from onlearn.client.sync import Client
from onlearn.protocol.errors import OnlearnError
from onlearn.protocol.requests import TaskName
from onlearn.testing.scratch import scratch_client

# The dearest come first, so that two processes end together.
_DEFAULTS: tuple[tuple[str, TaskName], ...] = (
    ("ink_line", "transcribe"),
    ("vector", "classify"),
    ("ink", "classify"),
    ("mail", "classify"),
    ("text", "classify"),
    ("record", "classify"),
    ("record", "regress"),
    ("hog", "classify"),
    ("record", "anomaly"),
    ("text", "cluster"),
)
_MOST_PROCESSES = 2
_PAUSE_SECONDS = 0.1


def main() -> None:
    os.nice(19)
    # Not by an exception, which could come just as a private daemon starts, and leave it behind.
    ended = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: ended.set())
    threading.Thread(target=_await_end_of_input, args=[ended], daemon=True).start()
    if (mark := Mark(main)).is_due:
        print("compiling", flush=True)
        with ExitStack() as running:
            count = min(_MOST_PROCESSES, os.cpu_count() or 1)
            clients = [
                running.enter_context(scratch_client(print)) for _ in range(count) if not ended.is_set()
            ]
            threads = _start_compiling(clients)
            while any(thread.is_alive() for thread in threads) and not ended.is_set():
                time.sleep(_PAUSE_SECONDS)
            if not ended.is_set():
                mark.set()


def _await_end_of_input(ended: threading.Event) -> None:
    os.read(sys.stdin.fileno(), 1)
    ended.set()


def _start_compiling(clients: list[Client]) -> list[threading.Thread]:
    extractors = installed_extractors()
    # What a first answer needs, for all of them, before anything else.
    waiting = deque((exercise, *pair) for exercise in (give_first_lessons, put_to_work) for pair in _DEFAULTS)

    def work(client: Client) -> None:
        with suppress(IndexError):
            while True:
                exercise, extractor, task = waiting.popleft()
                with suppress(OnlearnError):
                    client.create(model := f"{exercise.__name__} {extractor} {task}", extractor, task=task)
                    exercise(client, model, extractors[extractor].examples, task)

    threads = [threading.Thread(target=work, args=[client], daemon=True) for client in clients]
    for thread in threads:
        thread.start()
    return threads


if __name__ == "__main__":
    main()
