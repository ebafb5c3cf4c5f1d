"""CSS lengths, in pixels on the screen that a page is judged for."""

import re

SCREEN_WIDTH, SCREEN_HEIGHT, FONT_SIZE = 800.0, 600.0, 16.0

_LENGTH = re.compile(r"([-+]?(?:\d{1,30}\.?\d{0,30}|\.\d{1,30})(?:e[-+]?\d{1,2})?)([a-z%]*)")
_SIDES = {"w": SCREEN_WIDTH, "max": SCREEN_WIDTH, "h": SCREEN_HEIGHT, "min": SCREEN_HEIGHT}
_PIXELS = {
    "": 1, "px": 1, "pt": 4 / 3, "pc": 16, "in": 96, "cm": 38, "mm": 3.8, "q": 0.95, "rem": 16, "rlh": 19,
    **{f"{kind}v{side}": pixels / 100 for kind in ("", "s", "l", "d") for side, pixels in _SIDES.items()},
}  # fmt: skip
_SHARES = {"%": 0.01, "em": 1, "ex": 0.5, "ch": 0.5, "cap": 0.7, "ic": 1, "lh": 1.2}
_INNERMOST_SUM = re.compile(r"(?<![\w-])(calc|min|max|clamp|)\(([^()]*)\)")
_FUNCTION = re.compile(r"(?:calc|min|max|clamp)\(")
_SIGN, _OPERATOR = re.compile(r"\s([-+])\s"), re.compile(r"([*/])")
_DEEPEST = 8


def pixels_of(length: str, whole: float) -> float | None:
    """`whole` is what 100% and 1em are."""
    if not (found := _LENGTH.fullmatch(length)):
        return None
    unit = whole * _SHARES[found[2]] if found[2] in _SHARES else _PIXELS.get(found[2])
    return None if unit is None else float(found[1]) * unit


def calculated(value: str) -> str:
    """With the results of `calc`, `min`, `max` and `clamp` in their places."""
    for _ in range(_DEEPEST):
        if not _FUNCTION.search(value):
            break
        value = _INNERMOST_SUM.sub(_result, value)
    return value


def _result(call: re.Match[str]) -> str:
    if _LENGTH.fullmatch(inside := call[2].strip()):
        return inside
    try:
        sums = [_sum(argument) for argument in inside.split(",")]
    except (ValueError, ZeroDivisionError):
        return call[0]
    result = min(sums) if call[1] == "min" else max(sums)
    if call[1] == "clamp":
        result = max(sums[0], min(sums[1:], default=result))
    return f"{result:.6f}{'px' if re.search('[a-df-z]', inside) else ''}"


def _sum(text: str) -> float:
    terms, total = ["+", *_SIGN.split(text.strip())], 0.0
    for sign, term in zip(terms[::2], terms[1::2], strict=True):
        factors, product = ["*", *_OPERATOR.split(term)], 1.0 if sign == "+" else -1.0
        for operator, factor in zip(factors[::2], factors[1::2], strict=True):
            # What a percentage is of depends on the property.
            if "%" in factor or (number := pixels_of(factor.strip(), FONT_SIZE)) is None:
                raise ValueError
            product = product * number if operator == "*" else product / number
        total += product
    return total
