"""Numbers as they are written in different countries."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice

from onlearn._text import option
from onlearn.io.durations import is_duration
from onlearn.io.errors import BadRow
from onlearn.protocol.spelling import GROUPED, NO_VALUE, PLAIN, amount_in, amount_parts, narrow, number_in

NUMBER = PLAIN["."]
# Numbers dressed for people, also in ways that cannot be read: 5 kg, <3 and 20 °C.
_DRESSED = re.compile(
    r"['(<>~≈]?[-+]?[$€£¥]?\s?-?(\d{1,3}([.,'’\s]\d{3})++|\d++)([.,]\d++)?"
    r"(\s?[%$€£¥)*-]|\s[^\W\d_]{1,4}|\s?°[CF]?)?"
)


def _fits(text: str, mark: str) -> bool:
    return bool(PLAIN[mark].fullmatch(text) or GROUPED[mark].fullmatch(text))


def looks_numeric(text: str) -> bool:
    text = narrow(text).strip("\u200b")
    return _fits(text, ".") or _fits(text, ",") or bool(_DRESSED.fullmatch(text) or amount_parts(text))


def _votes(cells: Iterable[str]) -> Counter[str]:
    texts = list(map(narrow, cells))

    def showing(mark: str, other: str) -> Iterator[str]:
        return (mark for text in texts if mark in text and _fits(text, mark) and not _fits(text, other))

    points, commas = showing(".", ","), showing(",", ".")
    votes = Counter([*islice(points, 1), *islice(commas, 1)])
    # Only a contest needs a count.
    return votes + Counter(chain(points, commas)) if len(votes) > 1 else votes


class Numbers:
    """Reads the numbers of one file. Unless `sure` of the decimal `mark`, it refuses 1,234 or 1.234."""

    def __init__(self, mark: str = ".", sure: bool = False) -> None:
        self.mark, self._sure = mark, sure

    @classmethod
    def judging_by(cls, cells: Collection[str], separator: str) -> "Numbers":
        votes = _votes(cells) or _votes(amount.digits for amount in map(amount_parts, cells) if amount)
        if not votes:
            return cls("," if separator == ";" else ".")
        mark = votes.most_common(1)[0][0]
        # Between commas, a quoted "1,5" may as well be a list.
        return cls(mark, sure=len(votes) == 1 and mark != separator)

    def plain(self, text: str) -> float | None:
        """None for all that needs `read`."""
        value = number_in(text, self.mark, self._sure)
        return None if value is None or math.isinf(value) else value

    def read(self, text: str, otherwise: str = "") -> float:
        """NaN for a missing value. `otherwise` is a further cure for a cell that is no number."""
        if (value := number_in(text, self.mark, self._sure)) is None and (
            value := self._dressed(text)
        ) is None:
            raise BadRow(self._refusal(narrow(text)) + otherwise)
        if math.isinf(value):
            raise BadRow(f"{text[:40]!r} is so large that it counts as infinity; write a smaller number")
        return value

    def _dressed(self, text: str) -> float | None:
        if text in NO_VALUE:
            return math.nan
        if (amount := amount_parts(text)) is None:
            # An apostrophe keeps a spreadsheet's number as text. A zero-width space comes with pasting.
            return number_in(text.removeprefix("'").strip("\u200b"), self.mark, self._sure)
        value = amount.value(self.mark, self._sure) if self._sure or not amount.unit else None
        return amount_in(text) if value is None else value

    def _refusal(self, text: str) -> str:
        shown, other = repr(text[:40]), ".,".replace(self.mark, "")
        if _fits(text, ".") and _fits(text, ","):
            return f"{shown} may have decimals or thousands; name the decimal mark with {option('decimal')}"
        if _fits(text, other) or _fits(text, self.mark):
            return (
                f"{shown} does not go with the decimal mark {self.mark!r} of the first rows; "
                f"write all numbers alike, or name the mark with {option('decimal')}"
            )
        if is_duration(text):
            return f"{shown} is a duration; write it as a number, such as of seconds"
        if any(map(str.isdigit, text)):
            return f"{shown} is not a plain number; write numbers like 1234{self.mark}5"
        return f"{shown} is not a number; if it marks a missing value, pass {option('missing', shown)}"
