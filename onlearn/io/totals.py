"""The rows that a report adds to a table: totals, subtotals, and what stands below them."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from onlearn.io.errors import BadRow
from onlearn.io.numbers import Numbers

_TOTAL = r"((grand|overall) )?(totals?|sum|summe|gesamt|totaal|totale|итого|合計|合计)( ?\(.*\))?:?"
_SUBTOTAL = r".{1,100} (?-i:Total|TOTAL)|(sub-?total|zwischensumme)\b.{0,100}"
_IS_TOTAL = re.compile(_TOTAL, re.IGNORECASE).fullmatch
_IS_SUBTOTAL = re.compile(_SUBTOTAL, re.IGNORECASE).fullmatch
_IS_STATISTIC = re.compile(r"(average|avg|mean|median|count|(min|max)(imum)?)\.?:?", re.IGNORECASE).fullmatch
# Fewer numbers than this may add up to another by chance.
_FEWEST_TERMS = 3
may_name_total = re.compile(f"{_TOTAL}|{_SUBTOTAL}", re.IGNORECASE).fullmatch


def begins_with_total(cells: Sequence[str]) -> bool:
    return bool(_IS_TOTAL(_first(cells)))


def begins_with_subtotal(cells: Sequence[str]) -> bool:
    """As North Total does. It may be a name like any other, unless the table has a row of totals too."""
    return bool(_IS_SUBTOTAL(_first(cells))) and not begins_with_total(cells)


def begins_with_statistic(cells: Sequence[str]) -> bool:
    """Only below the totals is a row that begins with Average no sample."""
    return bool(_IS_STATISTIC(_first(cells)))


def without_totals(rows: Iterable[list[str]]) -> Iterator[list[str]]:
    """For judging a table's columns, where a row too few does no harm."""
    is_below = False
    for row in rows:
        is_below = begins_with_total(row) or (is_below and (begins_with_statistic(row) or not _first(row)))
        if not is_below:
            yield row


def adds_up(last: Sequence[str], rows: Iterable[Sequence[str]], numbers: Numbers) -> bool:
    """Whether each filled cell of `last` is the sum of those above it. `rows` end with it."""
    try:
        wanted = {place: numbers.read(cell) for place, cell in enumerate(last) if cell}
    except BadRow:
        return False
    sums, terms = dict.fromkeys(wanted, 0.0), dict.fromkeys(wanted, 0)
    for row in rows:
        for place in wanted:
            with suppress(BadRow, IndexError):
                if (value := numbers.read(row[place])) and not math.isnan(value):
                    sums[place] += value
                    terms[place] += 1
    return all(
        terms[place] > _FEWEST_TERMS and math.isclose(sums[place], 2 * total, rel_tol=1e-6)
        for place, total in wanted.items()
    )


def _first(cells: Sequence[str]) -> str:
    return next(filter(None, cells), "")
