"""The bytes of a file or of standard input, unzipped if need be."""

import gzip
import io
import re
import select
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from onlearn.io.errors import Unreadable

_START_BYTES = 4096
_IDLE_SECONDS = 0.1
# Long enough for a busy writer to refill a pipe.
_REFILL_SECONDS = 0.01
_GZIP = b"\x1f\x8b"
# zip, xz, bzip2, zstd, 7z, Parquet, Outlook's .pst, Office's older files, and tar. Tables are told first.
ARCHIVE = re.compile(
    rb"PK\x03\x04|\xfd7zXZ|BZh\d1AY|\x28\xb5\x2f\xfd|7z\xbc\xaf|PAR1\x15|!BDN|\xd0\xcf\x11\xe0"
    rb"|.{256}\0ustar",
    re.DOTALL,
)


def name_of(path: str | Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


class _Watched(io.RawIOBase):
    def __init__(self, file: io.FileIO, on_read: Callable[[int], None], on_idle: Callable[[], None]) -> None:
        self._file, self._on_read, self._on_idle = file, on_read, on_idle

    def readable(self) -> bool:
        return True

    def ready(self, seconds: float | None = _REFILL_SECONDS) -> bool:
        return bool(select.select([self._file], [], [], seconds)[0])

    def readinto(self, buffer: Any) -> int:
        if not self.ready(_IDLE_SECONDS):
            self._on_idle()
            self.ready(None)
        count = self._file.readinto(buffer) or 0
        self._on_read(count)
        return count


class Source(io.RawIOBase):
    """Reads from the first byte, although `start` has been looked at. `ready` is false on a quiet pipe."""

    def __init__(self, stream: io.BufferedReader, ready: Callable[[], bool] = lambda: True) -> None:
        first = stream.peek(2)[:2]
        self._stream = gzip.GzipFile(fileobj=stream) if first and _GZIP.startswith(first) else stream
        self.ready = ready
        self._damage: Unreadable | None = None
        start = b""
        while len(start) < _START_BYTES and (b"\n" not in start or ready()):
            if not (more := self._more(1 << 16)):
                break
            start += more
        self.start, self._unread = start[:_START_BYTES], start

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self.some(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def some(self, most: int) -> bytes:
        """As `read`, without its copies."""
        data = self._unread or self._more(most)
        if not data and self._damage:
            raise self._damage
        self._unread = data[most:]
        return data[:most]

    def _more(self, size: int) -> bytes:
        try:
            return b"" if self._damage else self._stream.read1(size)
        except (EOFError, gzip.BadGzipFile, zlib.error):
            self._damage = Unreadable("the gzip file is cut short or damaged; get a whole copy")
            return b""


@contextmanager
def opened(
    path: str, on_read: Callable[[int], None] = lambda count: None, on_idle: Callable[[], None] = lambda: None
) -> Iterator[Source]:
    """`on_read` hears of the bytes as they are on disk, and `on_idle` that a pipe has nothing for us yet."""
    if path == "-" and sys.stdin is None:
        raise Unreadable("standard input is closed; pipe samples in, or name a file")
    with io.FileIO(0, closefd=False) if path == "-" else io.FileIO(path) as file:
        watched = _Watched(file, on_read, on_idle)
        yield Source(io.BufferedReader(watched, 1 << 16), watched.ready)
