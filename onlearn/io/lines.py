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
_READ_BYTES, _FILL_BYTES = 1 << 18, MIB
_FILL_SECONDS = 0.25


class Lines:
    """Yields lines without their ends. `start` is the number of the line on which the current row began."""

    def __init__(self, source: Source, encoding: str = "utf-8") -> None:
        self._source, self._encoding = source, encoding
        decoder = codecs.getincrementaldecoder(encoding)("surrogateescape")
        self._decoder = io.IncrementalNewlineDecoder(decoder, translate=True)
        self._lines: list[str] = []
        self._next = 0
        # After those: whole lines that nobody has needed singly yet, and the start of one more.
        self._unsplit = self._unfinished = ""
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
        while len(self._lines) - self._next < least and (self._unsplit or not self._ended):
            if not self._unsplit:
                self._fill()
            self._lines = self._lines[self._next :] + self._unsplit.split("\n")[:-1]
            self._next, self._unsplit = 0, ""
        return self._lines[self._next : self._next + most]

    def text_ahead(self, more: bool = False) -> str:
        """The whole lines that have arrived, with their ends. It waits if there are none, or for `more`."""
        rest = self._lines[self._next :]
        while (more or not (rest or self._unsplit)) and not self._ended:
            self._fill()
            more = False
        return "\n".join([*rest, self._unsplit])

    def take_text(self, count: int, left: str = "") -> None:
        """Takes so many lines as one block: what `text_ahead` gave, but for its end that is `left`."""
        self.take(count)
        self._lines, self._next, self._unsplit = [], 0, left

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
                data = self._source.some(_READ_BYTES)
                size += len(data)
                self._ended = not data
                pieces.append(self._decoder.decode(data, self._ended))
        except UnicodeError:
            self._fault = Unreadable(self.not_text)
        except Unreadable as fault:
            self._fault = fault
        # Only the pieces from the last line's end on are searched, and each is copied once.
        last = next((at for at in reversed(range(len(pieces))) if "\n" in pieces[at]), 0)
        head, end, tail = pieces[last].rpartition("\n")
        self._unsplit = "".join([self._unsplit, *pieces[:last], head, end])
        self._unfinished = "".join([tail, *pieces[last + 1 :]])
        if len(self._unfinished) > _LONGEST_LINE:
            self._fault = Unreadable(
                f"the line is longer than {_LONGEST_LINE // MIB} MiB; put each sample on its own"
            )
        if self._fault:
            # The whole lines before a fault are good, and half a line might pass for a whole one.
            self._ended = True
        elif self._ended and (line := self._unfinished.removesuffix(_END_OF_FILE)):
            self._unsplit += f"{line}\n"
