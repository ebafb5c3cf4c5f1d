"""The lines of a file or of standard input."""

import io
import select
import sys
from collections.abc import Callable, Iterator
from typing import Any

from onlearn.wire.limits import MIB

_LONGEST_LINE = 128 * MIB
_IDLE_SECONDS = 0.1


class BadRow(Exception):
    """The row being read cannot be used. The message gives the cause and the cure."""


class _Watched(io.RawIOBase):
    def __init__(self, file: io.FileIO, on_read: Callable[[int], None], on_idle: Callable[[], None]) -> None:
        self._file, self._on_read, self._on_idle = file, on_read, on_idle

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not select.select([self._file], [], [], _IDLE_SECONDS)[0]:
            self._on_idle()
            select.select([self._file], [], [])
        count = self._file.readinto(buffer) or 0
        self._on_read(count)
        return count


class Lines:
    """Yields lines that end in a plain newline. `on_idle` is called when a pipe has nothing for us yet.

    `start` is the number of the line on which the current row began.
    """

    def __init__(self, path: str, on_read: Callable[[int], None], on_idle: Callable[[], None]) -> None:
        self.name = "standard input" if path == "-" else path
        self.start = 1
        self._path, self._on_read, self._on_idle = path, on_read, on_idle
        self._in_row = False

    def end_row(self) -> None:
        self._in_row = False

    def __iter__(self) -> Iterator[str]:
        if self._path == "-" and sys.stdin is None:
            raise BadRow("standard input is closed; pipe samples in, or name a file")
        with io.FileIO(0, closefd=False) if self._path == "-" else io.FileIO(self._path) as file:
            reader = io.BufferedReader(_Watched(file, self._on_read, self._on_idle), 1 << 16)
            for number, raw in enumerate(iter(lambda: reader.readline(_LONGEST_LINE), b""), 1):
                if not self._in_row:
                    self.start = number
                if len(raw) == _LONGEST_LINE:
                    raise BadRow(
                        f"the line is longer than {_LONGEST_LINE // MIB} MiB; put each sample on its own"
                    )
                try:
                    line = raw.decode("utf-8-sig")
                except UnicodeDecodeError:
                    raise BadRow("this is not UTF-8 text; save the file as UTF-8") from None
                if self._in_row or line.strip():
                    self._in_row = True
                    yield line.rstrip("\r\n") + "\n"
