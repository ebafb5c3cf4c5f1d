"""How people write numbers and the names of fields. Files and requests are read by the same rules."""

import math
import re
import unicodedata


def _plain(mark: str) -> re.Pattern[str]:
    return re.compile(rf"[-+]?(\d++[{mark}]?\d*+|[{mark}]\d++)([eE][-+]?\d++)?", re.ASCII)


def _grouped(mark: str) -> re.Pattern[str]:
    others = ".,".replace(mark, "")
    return re.compile(rf"[-+]?[1-9]\d{{0,2}}([{others} '’])\d{{3}}(?:\1\d{{3}})*+([{mark}]\d++)?", re.ASCII)


# By their decimal mark.
PLAIN = {mark: _plain(mark) for mark in ".,"}
GROUPED = {mark: _grouped(mark) for mark in ".,"}
# What R, pandas, SQL, Weka and spreadsheets write for a number that is not there.
ABSENT = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "\\n"})
BOOLEANS = {"true": True, "false": False}


def loosely(name: str) -> str:
    """What is left of a name without its case, spaces and underscores."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def narrow(text: str) -> str:
    """With ASCII in place of full-width digits, narrow spaces and the minus sign."""
    if text.isascii():
        return text
    # Superscripts and fractions must stay as they are, since 10² is not 102.
    keeps = (not unicodedata.decomposition(c).startswith(("<wide>", "<noBreak>")) for c in text[:100])
    narrowed = (c if keep else unicodedata.normalize("NFKC", c) for c, keep in zip(text, keeps, strict=False))
    return "".join(narrowed).replace("−", "-") + text[100:]


def number_in(text: str, mark: str = ".", sure: bool = False) -> float | None:
    """NaN for a missing value, and None for other text, such as 1,234 unless `sure` of the decimal mark."""
    plain = PLAIN[mark].fullmatch
    if plain(text) or plain(text := narrow(text).strip()):
        # As in JSON, by which blocks are read, an integer zero has no sign.
        return 0.0 if text == "-0" else float(text.replace(",", "."))
    match = GROUPED[mark].fullmatch(text)
    if match and (sure or match[2] or match[1] not in ".," or text.count(match[1]) > 1):
        return float(text.replace(match[1], "").replace(",", "."))
    if text.lower() in ABSENT:
        return math.nan
    return float(BOOLEANS[text.lower()]) if text.lower() in BOOLEANS else None
