"""The lines of a text file, with a view of those that have arrived but are not taken yet."""

import codecs
import io
import re
import time
from typing import Self

from onlearn._text import option
from onlearn.io.errors import BadRow, Unreadable
from onlearn.io.source import Source
from onlearn.protocol.limits import MIB

BOM = "\ufeff"
UNDECODED = re.compile("[\ud800-\udfff]")

# Programs from the days of DOS still end a file with it.
_END_OF_FILE = "\x1a"
_LONGEST_LINE = 128 * MIB
_FILL_BYTES = MIB
_FILL_SECONDS = 0.25


class Lines:
    """Yields lines without their ends. `start` is the number of the line on which the current row began."""

    def __init__(self, source: Source, encoding: str = "utf-8") -> None:
        self._source, self._encoding = source, encoding
        decoder = codecs.getincrementaldecoder(encoding)("surrogateescape")
        self._decoder = io.IncrementalNewlineDecoder(decoder, translate=True)
        self._lines: list[str] = []
        self._next = 0
        self._unfinished = ""
        self._ended = False
        self._fault: Unreadable | None = None
        self.taken = 0
        self.start = 1

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        if self._next == len(self._lines) and not self.ahead(1):
            if self._fault:
                self.start = self.taken + 1
                raise self._fault
            raise StopIteration
        line = self._lines[self._next]
        self._next += 1
        self.taken += 1
        if not line.isascii() and UNDECODED.search(line):
            raise BadRow(self.not_text)
        return line

    def begin_row(self) -> str | None:
        """The next line that is not blank, or None at the end."""
        self.start = self.taken + 1
        for line in self:
            # Files that were joined end to end have a byte-order mark each.
            if (line := line.lstrip(BOM)) and not line.isspace():
                return line
            self.start += 1
        return None

    def ahead(self, most: int, least: int = 1) -> list[str]:
        """The next lines, which stay to be taken. It waits for a pipe only until there are `least`."""
        while len(self._lines) - self._next < least and not self._ended:
            self._fill()
        return self._lines[self._next : self._next + most]

    def take(self, count: int) -> None:
        """Takes lines that were seen with `ahead`, as one row or block."""
        self.start = self.taken + 1
        self._next += count
        self.taken += count

    @property
    def not_text(self) -> str:
        return (
            f"this is not {self._encoding.upper()} text; save the file as UTF-8, "
            f"or name its encoding, as in {option('encoding', 'cp1252')} or {option('encoding', 'utf-16')}"
        )

    def _fill(self) -> None:
        pieces, size, deadline = [self._unfinished], 0, time.monotonic() + _FILL_SECONDS
        try:
            while not self._ended and size < _FILL_BYTES:
                if size and not (self._source.ready() and time.monotonic() < deadline):
                    break
                data = self._source.read(1 << 16) or b""
                size += len(data)
                self._ended = not data
                pieces.append(self._decoder.decode(data, self._ended))
        except UnicodeError:
            self._fault = Unreadable(self.not_text)
        except Unreadable as fault:
            self._fault = fault
        *whole, self._unfinished = "".join(pieces).split("\n")
        if len(self._unfinished) > _LONGEST_LINE:
            self._fault = Unreadable(
                f"the line is longer than {_LONGEST_LINE // MIB} MiB; put each sample on its own"
            )
        if self._fault:
            # The whole lines before a fault are good, and half a line might pass for a whole one.
            self._ended = True
        elif self._ended and (last := self._unfinished.removesuffix(_END_OF_FILE)):
            whole.append(last)
        self._lines, self._next = self._lines[self._next :] + whole, 0
