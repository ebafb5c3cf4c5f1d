"""Numbers as they are written in different countries."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from onlearn.cli.readers.errors import BadRow


def _plain(mark: str) -> re.Pattern[str]:
    return re.compile(rf"[-+]?(\d++[{mark}]?\d*+|[{mark}]\d++)([eE][-+]?\d++)?", re.ASCII)


def _grouped(mark: str) -> re.Pattern[str]:
    others = ".,".replace(mark, "")
    return re.compile(rf"[-+]?[1-9]\d{{0,2}}([{others} '’])\d{{3}}(?:\1\d{{3}})*+([{mark}]\d++)?", re.ASCII)


_PLAIN = {mark: _plain(mark) for mark in ".,"}
_GROUPED = {mark: _grouped(mark) for mark in ".,"}
NUMBER = _PLAIN["."]
# Numbers dressed for people: (3) and $4 and 12% and 5 kg.
_DRESSED = re.compile(
    r"['(<>~≈]?[-+]?[$€£¥]?\s?-?(\d{1,3}([.,'’\s]\d{3})++|\d++)([.,]\d++)?"
    r"(\s?[%$€£¥)*-]|\s[^\W\d_]{1,4}|\s?°[CF]?)?"
)
# What R, pandas, SQL, Weka and spreadsheets write for a number that is not there.
ABSENT = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "\\n"})
BOOLEANS = {"true": True, "false": False}


def _narrow(text: str) -> str:
    """With ASCII in place of full-width digits, narrow spaces and the minus sign."""
    if text.isascii():
        return text
    # Superscripts and fractions must stay as they are, since 10² is not 102.
    keeps = (not unicodedata.decomposition(c).startswith(("<wide>", "<noBreak>")) for c in text[:100])
    narrowed = (c if keep else unicodedata.normalize("NFKC", c) for c, keep in zip(text, keeps, strict=False))
    return "".join(narrowed).replace("−", "-") + text[100:]


def _fits(text: str, mark: str) -> bool:
    return bool(_PLAIN[mark].fullmatch(text) or _GROUPED[mark].fullmatch(text))


def looks_numeric(text: str) -> bool:
    text = _narrow(text)
    return _fits(text, ".") or _fits(text, ",") or bool(_DRESSED.fullmatch(text))


class Numbers:
    """Reads the numbers of one file. Unless `sure` of the decimal `mark`, it refuses 1,234 or 1.234."""

    def __init__(self, mark: str = ".", sure: bool = False) -> None:
        self.mark, self._sure = mark, sure
        self._plain, self._grouped = _PLAIN[mark].fullmatch, _GROUPED[mark].fullmatch

    @classmethod
    def judging_by(cls, cells: Iterable[str], separator: str) -> "Numbers":
        votes = Counter(
            mark
            for text in map(_narrow, cells)
            for mark, other in (".,", ",.")
            if mark in text and _fits(text, mark) and not _fits(text, other)
        )
        if not votes:
            return cls("," if separator == ";" else ".")
        mark = votes.most_common(1)[0][0]
        # Between commas, a quoted "1,5" may as well be a list.
        return cls(mark, sure=len(votes) == 1 and mark != separator)

    def read(self, text: str, otherwise: str = "") -> float:
        """NaN for a missing value. `otherwise` is a further cure for a cell that is no number."""
        if self._plain(text) or self._plain(text := _narrow(text)):
            # As in JSON, by which blocks are read, an integer zero has no sign.
            value = 0.0 if text == "-0" else float(text.replace(",", "."))
        elif (match := self._grouped(text)) and (self._sure or match[2] or match[1] not in ".,"):
            value = float(text.replace(match[1], "").replace(",", "."))
        elif text.lower() in ABSENT:
            return math.nan
        elif text.lower() in BOOLEANS:
            return float(BOOLEANS[text.lower()])
        else:
            raise BadRow(self._refusal(text) + otherwise)
        if math.isinf(value):
            raise BadRow(f"{text[:40]!r} is so large that it counts as infinity; write a smaller number")
        return value

    def _refusal(self, text: str) -> str:
        shown, other = repr(text[:40]), ".,".replace(self.mark, "")
        if _fits(text, ".") and _fits(text, ","):
            return f"{shown} may have decimals or thousands; name the decimal mark with --decimal"
        if _fits(text, other) or _fits(text, self.mark):
            return (
                f"{shown} does not go with the decimal mark {self.mark!r} of the first rows; "
                "write all numbers alike, or name the mark with --decimal"
            )
        if any(map(str.isdigit, text)):
            return f"{shown} is not a plain number; write numbers like 1234{self.mark}5"
        return f"{shown} is not a number; if it marks a missing value, pass --missing {shown}"
