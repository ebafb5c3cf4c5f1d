"""Reads style sheets and `style` attributes, as far as they decide whether text can be seen."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from onlearn_plugins.mail.conditions import FAILS, HOLDS, UNKNOWN, suits_screen, truth_of
from onlearn_plugins.mail.lengths import calculated, pixels_of
from onlearn_plugins.mail.selectors import listed

Style = Mapping[str, str]

SIZES = ("width", "height", "max-width", "max-height")
PLACES = ("left", "top", "right", "bottom")
SHIFTS = ("text-indent", "margin-left", "margin-top")
# These hide text by its colour or size, which an element inside may set again.
PAINT = frozenset({
    "visibility", "color", "background", "background-color", "background-image", "font", "font-size",
    "text-shadow", "-webkit-text-fill-color",
})  # fmt: skip
_RELEVANT = PAINT | {
    "display", "opacity", "overflow", "overflow-x", "overflow-y", "position", "clip", "clip-path",
    "transform", "scale", "translate", "content-visibility", "filter", "float", "zoom", *SIZES, *PLACES,
    *SHIFTS,
}  # fmt: skip
_SIDES = {
    "margin": ("margin-top", "margin-right", "margin-bottom", "margin-left"),
    "inset": ("top", "right", "bottom", "left"),
}
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
_BRACE = re.compile(r"([{}])")
_ESCAPE = re.compile(r"\\(?:0{0,4}([2-7][0-9a-f])(?![0-9a-f])\s?|([g-z-]))", re.IGNORECASE)
_AT_RULE = re.compile(r"@([a-z-]*)(.{0,1000})", re.DOTALL)
_DISPLAY = re.compile(
    r"none|inherit|initial|unset|revert|contents|list-item|flow-root|-webkit-(?:inline-)?(?:box|flex)|ruby"
    r"|(?:inline[- ]|block )?(?:inline|block|flex|grid|table)"
    r"|table-(?:cell|row|caption|(?:row|header|footer)-group)"
)
_VARIABLE = re.compile(r"var\(\s*+(--[\w-]*+)\s*+(?:,((?:[^()]|\([^()]*+\))*+))?\)", re.IGNORECASE)
_VALUE_LENGTH, _SELECTOR_LENGTH, _NESTED_SELECTORS, _DEEPEST = 200, 1000, 20, 8


class StyleRule(NamedTuple):
    selector: str
    style: Style
    # A rule in an `@layer` gives way to all others.
    is_layered: bool


class _Block(NamedTuple):
    truth: int = HOLDS
    selectors: tuple[str, ...] = ()
    is_layered: bool = False


def rules(sheet: str) -> Iterator[StyleRule]:
    """All but those that do not hold on an ordinary screen."""
    pieces, blocks = _BRACE.split(_COMMENT.sub("", sheet)), [_Block()]
    for text, brace in zip(pieces[::2], [*pieces[1::2], "}"], strict=True):
        block = blocks[-1]
        if brace == "{":
            text, _, head = text.rpartition(";")
            blocks.append(_within(block, head.strip()) if block.truth != FAILS else block)
        elif len(blocks) > 1:
            blocks.pop()
        if block.selectors and (style := declarations(text)):
            if block.truth == UNKNOWN:
                # To read padding is the smaller mistake than to miss what the reader sees.
                style = {name: value for name, value in style.items() if _shows(name.lstrip("!"), value)}
            yield from (StyleRule(selector, style, block.is_layered) for selector in block.selectors)


def _shows(name: str, value: str) -> bool:
    return (name, value) in (("visibility", "visible"), ("opacity", "1")) or (
        name == "display" and value != "none"
    )


def _within(outer: _Block, head: str) -> _Block:
    if not head.startswith("@"):
        selectors = listed(head)
        if outer.selectors:
            selectors = [
                own.replace("&", parent) if "&" in own else f"{parent} {own}"
                for own in selectors[:_NESTED_SELECTORS]
                for parent in outer.selectors[:_NESTED_SELECTORS]
                if (1 + own.count("&")) * len(parent) <= _SELECTOR_LENGTH
            ][:_NESTED_SELECTORS]
        usable = tuple(selector for selector in selectors if 0 < len(selector) <= _SELECTOR_LENGTH)
        return _Block(outer.truth if usable else FAILS, usable, outer.is_layered)
    found = _AT_RULE.match(_ESCAPE.sub(_unescaped, head).lower())
    assert found is not None
    kind, condition = found.groups()
    if kind == "layer":
        return outer._replace(is_layered=True)
    if kind == "media":
        truth = HOLDS if suits_screen(condition) else FAILS
    elif kind == "supports":
        truth = truth_of(condition, _is_supported)
    else:
        truth = UNKNOWN if kind in ("container", "scope") else FAILS
    return _Block(FAILS) if truth == FAILS else outer._replace(truth=min(truth, outer.truth))


def _is_supported(declaration: str) -> int:
    name, _, value = (piece.strip() for piece in declaration.partition(":"))
    if name == "display":
        return HOLDS if _DISPLAY.fullmatch(value) else FAILS
    is_length = name in (*SIZES, *PLACES, *SHIFTS, "font-size") and pixels_of(value, 1.0) is not None
    return HOLDS if is_length or name.startswith("--") else UNKNOWN


def declarations(text: str) -> Style:
    """An important one is there a second time, with `!` before its name."""
    style: dict[str, str] = {}
    if "/*" in text or "--" in text:
        text = _COMMENT.sub("", text)
    for declaration in text.split(";"):
        if "\\" in declaration:
            declaration = _ESCAPE.sub(_unescaped, declaration)
        name, _, value = declaration.partition(":")
        # Variables alone keep their case.
        is_variable = (name := name.strip()).startswith("--")
        if is_variable or (name := name.lower()) in _RELEVANT or name in _SIDES:
            value, important, _ = value.lstrip()[:_VALUE_LENGTH].partition("!")
            waits = is_variable or "var(" in value.lower()
            own = {name: value.strip()} if waits else _longhands(name, value)
            style.update(own)
            if important:
                style.update({f"!{name}": value for name, value in own.items()})
    return style


def resolved(style: Style, variables: Mapping[str, str]) -> Style:
    """With the variables' values in their places."""
    plain: dict[str, str] = {}
    for name, value in style.items():
        if not name.startswith("--"):
            plain.update(_longhands(name, substituted(value, variables)) if "(" in value else {name: value})
    return plain


def substituted(value: str, variables: Mapping[str, str]) -> str:
    """Nothing if it needs a variable that has no value."""
    for _ in range(_DEEPEST):
        if not _VARIABLE.search(value):
            return value
        value = _VARIABLE.sub(lambda found: variables.get(found[1]) or found[2] or "\0", value)[
            :_VALUE_LENGTH
        ]
        if "\0" in value:
            break
    return ""


def _longhands(name: str, value: str) -> Style:
    value = value.strip().lower()
    if "(" in value:
        value = calculated(value)
    if name in _SIDES:
        given = value.split()
        places = {1: (0, 0, 0, 0), 2: (0, 1, 0, 1), 3: (0, 1, 2, 1), 4: (0, 1, 2, 3)}.get(len(given), ())
        # Nearly every page has margins, and only one that is negative can hide anything.
        return dict(zip(_SIDES[name], (given[at] for at in places), strict=False)) if "-" in value else {}
    # A reader drops what it does not know, and keeps the value before.
    return {name: value} if value and (name != "display" or _DISPLAY.fullmatch(value)) else {}


def _unescaped(escape: re.Match[str]) -> str:
    return escape[2] or chr(int(escape[1], 16))
