"""How other threads, and signals, hand work to the serving thread."""

import os
from collections import deque
from collections.abc import Callable
from contextlib import suppress


class CallbackQueue:
    def __init__(self) -> None:
        self._letters: deque[Callable[[], None]] = deque()
        self._rung = False
        self.readable, self.bell = os.pipe()
        os.set_blocking(self.readable, False)
        os.set_blocking(self.bell, False)

    def post(self, letter: Callable[[], None]) -> None:
        self._letters.append(letter)
        if not self._rung:
            self._rung = True
            with suppress(BlockingIOError):
                os.write(self.bell, b"\0")

    def deliver(self) -> None:
        with suppress(BlockingIOError):
            os.read(self.readable, 4096)
        # Before the letters are counted, so that one posted from now on rings again.
        self._rung = False
        for _ in range(len(self._letters)):
            self._letters.popleft()()

    def close(self) -> None:
        os.close(self.readable)
        os.close(self.bell)
