"""How people write numbers and the names of fields. Files and requests are read by the same rules."""

import math
import re
import unicodedata
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple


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
# What formulas, and databases' dates, give in place of a value. Unlike NA, none is ever a category.
NO_VALUE = frozenset(
    {
        "#DIV/0!",
        "#VALUE!",
        "#REF!",
        "#NAME?",
        "#NUM!",
        "#NULL!",
        "#SPILL!",
        "#CALC!",
        "#ERROR!",
        "#N/A",
        "#NV",
    }
    | {"#WERT!", "#ZAHL!", "#BEZUG!", "NaT", "0000-00-00", "0000-00-00 00:00:00", "0001-01-01", "9999-12-31"}
)
_CURRENCY = (
    r"(?:US|[ACRS]|NZ|HK|MX)?\$|[£¥円\u20a0-\u20bf]|zł|Kč|kr\.?|Fr\."
    "|USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|HUF|ZAR|SGD|HKD"
)
_COMMA_CURRENCIES = frozenset({"€", "R$", "zł", "Kč", "kr", "kr.", "₽", "₺", "₫"})
_AMOUNT = re.compile(
    rf"(?P<sign>[-+(])? ?(?:(?P<before>{_CURRENCY}) ?)?(?P<inner_sign>[-(])? ?"
    r"(?P<digits>[\d.,](?:[\d.,'’ ]{0,30}\d)?|-)"
    rf"(?P<inner_close>\))? ?(?P<after>{_CURRENCY}|%)?(?P<close>[-)])?"
)
# With a leading zero it is a code, unless it is as short as an hour. So it is with more digits than fit.
_NUMERAL = re.compile(r"\s*+(?!0\d\d|\d{16})[-+−]?[.,]?\d[-+\d.,eE'’\s]{0,32}")
_WORD_OF_NAME = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")
_CODES = frozenset({"id", "uuid", "zip", "zipcode", "postcode", "postalcode", "plz", "sku", "phone", "mcc"})
_NUMBERED = _CODES | {"account", "card", "customer", "invoice", "order", "row", "serial", "store", "ticket"}


class Amount(NamedTuple):
    """A number as a spreadsheet shows it, taken apart."""

    digits: str
    is_negative: bool
    # A currency, "%" or nothing.
    unit: str

    @property
    def usual_mark(self) -> str:
        """The decimal mark that goes with its currency, where nothing else tells."""
        return "," if self.unit in _COMMA_CURRENCIES else "."

    def value(self, mark: str, sure: bool) -> float | None:
        # Accounts show nothing as a dash.
        if (number := 0.0 if self.digits == "-" else number_in(self.digits, mark, sure)) is None:
            return None
        if self.unit == "%":
            # Dividing a float would make 0.07% differ from 0.0007 in the last bit.
            number = float(Decimal(repr(number)) / 100)
        return -number if self.is_negative and number else number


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
        return float(text.replace(",", "."))
    match = GROUPED[mark].fullmatch(text)
    if match and (sure or match[2] or match[1] not in ".," or text.count(match[1]) > 1):
        return float(text.replace(match[1], "").replace(",", "."))
    if text.lower() in ABSENT:
        return math.nan
    return float(BOOLEANS[text.lower()]) if text.lower() in BOOLEANS else None


def may_be_number(text: str) -> bool:
    """Whether text in a record could be taken for a number in quotes."""
    return bool(_NUMERAL.fullmatch(text)) and any(number_in(text, mark) is not None for mark in ".,")


def amount_parts(text: str) -> Amount | None:
    """Of $23.92, 714,66 €, 10%, (3) or 3-. None for a plain number, and for other text."""
    if len(text) > 48 or not (match := _AMOUNT.fullmatch(" ".join(narrow(text).split()))):
        return None
    signs = "".join(match[name] or "" for name in ("sign", "inner_sign", "inner_close", "close"))
    unit = match["before"] or match["after"] or ""
    if signs not in ("", "+", "-", "()") or (match["before"] and match["after"]):
        return None
    if not unit and ((not match["close"] and not match["inner_close"]) or match["digits"] == "-"):
        return None
    return Amount(match["digits"], signs in ("-", "()"), unit)


def amount_in(text: str) -> float | None:
    """A price or a percentage that stands alone, with no file around it to show the decimal mark."""
    if (amount := amount_parts(text)) is None or not amount.unit:
        return None
    point, comma = (amount.value(mark, sure=True) for mark in ".,")
    if point is None or comma is None or point == comma:
        return comma if point is None else point
    if amount.unit == "%":
        return point if "." in amount.digits else comma
    # Both marks fit, as in $1,234. That is thousands, but for the price of fuel, as in $3.459.
    return point if amount.usual_mark == "." or "," in amount.digits else comma


def words_of_name(name: str) -> tuple[str, ...]:
    """Of order_date, Order Date or orderDate, in small letters."""
    return _words_of_short_name(name[-64:])


@lru_cache(maxsize=4096)
def _words_of_short_name(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD_OF_NAME.findall(name))


def is_code_name(name: str) -> bool:
    """Whether a field's name says that its whole numbers are no quantities, as store_id and ZIP code do."""
    words = words_of_name(name)
    before, last = ("", "", *words)[-2:]
    if last in ("number", "no", "nr"):
        return before in _NUMBERED
    return last in _CODES or (last == "code" and before not in ("", "of"))
