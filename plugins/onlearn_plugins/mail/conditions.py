"""Whether the condition of an `@media`, or of a like rule, holds on an ordinary screen."""

import operator
import re
from collections.abc import Callable
from functools import lru_cache

from onlearn_plugins.mail.lengths import FONT_SIZE, SCREEN_HEIGHT, SCREEN_WIDTH, calculated, pixels_of

# A condition holds, fails or is unknown. The opposite of an unknown one is unknown too, and does not apply.
HOLDS, UNKNOWN, FAILS = 2, 1, 0

_NUMBERS = {
    "width": SCREEN_WIDTH, "height": SCREEN_HEIGHT, "aspect-ratio": SCREEN_WIDTH / SCREEN_HEIGHT, "color": 8,
    "color-index": 0, "monochrome": 0, "grid": 0, "resolution": 1, "pixel-ratio": 1, "transform-3d": 1,
}  # fmt: skip
_WORDS = {
    "orientation": "landscape", "hover": "hover", "any-hover": "hover", "pointer": "fine",
    "any-pointer": "fine", "prefers-color-scheme": "light", "prefers-reduced-motion": "no-preference",
    "prefers-contrast": "no-preference", "prefers-reduced-transparency": "no-preference", "update": "fast",
    "color-gamut": "srgb", "dynamic-range": "standard", "display-mode": "browser", "scripting": "none",
    "overflow-block": "scroll", "overflow-inline": "scroll", "inverted-colors": "none",
    "forced-colors": "none",
}  # fmt: skip
_DOTS_PER_PIXEL = {"dppx": 1, "x": 1, "dpi": 96, "dpcm": 96 / 2.54}
_RESOLUTION = re.compile(r"([\d.]+)(dppx|x|dpi|dpcm)")
_FEATURE = re.compile(r"(?:-webkit-)?(?:(min|max)-)?(?:device-)?([a-z3-]+)")
_COMPARISON = re.compile(r"([<>]=?|=)")
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}
_INNERMOST = re.compile(r"\(([^()]*)\)")
# Queries are in lower case, so these can stand for the parts that have been decided.
_DECIDED = "FUT"
_TERMS = {"F": FAILS, "U": UNKNOWN, "T": HOLDS, "all": HOLDS, "screen": HOLDS}
_DEEPEST = 8


@lru_cache(256)
def suits_screen(queries: str) -> bool:
    """Whether one of these media queries holds."""
    return not queries.strip() or any(
        truth_of(query, _of_screen) == HOLDS for query in calculated(queries.lower()).split(",")
    )


def truth_of(condition: str, test: Callable[[str], int]) -> int:
    """`test` decides what stands in a pair of parentheses, and this the `not`, `and` and `or` between."""

    def decided(found: re.Match[str]) -> str:
        inside = found[1].strip()
        return f" {_DECIDED[_joined(inside) if inside[-1:].isupper() else test(inside)]} "

    for _ in range(_DEEPEST):
        condition = _INNERMOST.sub(decided, condition)
    return _joined(condition)


def _joined(text: str) -> int:
    words = text.split()
    first = words.pop(0) if words and words[0] in ("not", "only") else ""
    if words[1:3] == ["and", "not"] and len(words) == 4:
        words[2:] = [_DECIDED[HOLDS - _TERMS.get(words[3], UNKNOWN)]]
    if len(words) % 2 == 0 or (joints := set(words[1::2])) not in (set(), {"and"}, {"or"}):
        return UNKNOWN
    # Any other word is another medium, such as `print`.
    terms = [_TERMS.get(word, FAILS if word.isalpha() else UNKNOWN) for word in words[::2]]
    result = max(terms) if "or" in joints else min(terms)
    return HOLDS - result if first == "not" else result


def _of_screen(test: str) -> int:
    if len(pieces := _COMPARISON.split(test)) > 1:
        return _compared(pieces[::2], pieces[1::2])
    name, colon, value = (piece.strip() for piece in test.partition(":"))
    if name in _WORDS:
        is_met = _WORDS[name] == value if colon else _WORDS[name] not in ("none", "no-preference")
        return HOLDS if is_met else FAILS
    if not (feature := _FEATURE.fullmatch(name)) or feature[2] not in _NUMBERS:
        return UNKNOWN
    if not colon:
        return _compared([feature[2], "0"], [">"])
    return _compared([feature[2], value], [{"min": ">=", "max": "<="}.get(feature[1], "=")])


def _compared(sides: list[str], signs: list[str]) -> int:
    numbers = [number for side in sides if (number := _number(side.strip())) is not None]
    if len(numbers) < len(sides):
        return UNKNOWN
    is_met = all(_COMPARISONS[sign](*numbers[at : at + 2]) for at, sign in enumerate(signs))
    return HOLDS if is_met else FAILS


def _number(text: str) -> float | None:
    if (name := text.removeprefix("device-")) in _NUMBERS:
        return _NUMBERS[name]
    found = _RESOLUTION.fullmatch(text)
    above, _, below = (
        f"{found[1]}/{_DOTS_PER_PIXEL[found[2]]}".partition("/") if found else text.partition("/")
    )
    number, divisor = pixels_of(above.strip(), FONT_SIZE), pixels_of(below.strip() or "1", FONT_SIZE)
    return number / divisor if number is not None and divisor else None
