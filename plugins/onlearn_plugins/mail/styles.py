"""As much of CSS as decides whether text can be seen."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from PIL import ImageColor

Colour = tuple[int, ...]
Style = Mapping[str, str]

_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|<!--|-->", re.DOTALL)
_BRACE = re.compile(r"([{}])")
_ESCAPE = re.compile(r"\\(?:0{0,4}([2-7][0-9a-f])(?![0-9a-f])\s?|([g-z-]))")
_BARE_CALC = re.compile(r"calc\(\s*([^\s()]*)\s*\)")
_FOR_ANY_SCREEN = re.compile(r"(?:only\s+)?(?:all|screen)")
_WIDTH_CONDITION = re.compile(r"\(\s*(min|max)-(?:device-)?width\s*:\s*([^\s)]*)\s*\)")
_DISPLAY = re.compile(
    r"none|inherit|initial|unset|revert|contents|list-item|flow-root|-webkit-(?:inline-)?(?:box|flex)|ruby"
    r"|(?:inline[- ]|block )?(?:inline|block|flex|grid|table)"
    r"|table-(?:cell|row|caption|(?:row|header|footer)-group)"
)
_LENGTH = re.compile(r"(-?(?:\d{1,9}\.?\d{0,9}|\.\d{1,9}))([a-z%]*)")
_COLOUR = re.compile(r"(?:rgb|hsl)a?\([^)]{0,60}\)|#?\w+")
_NO_AREA = re.compile(
    r"rect\((?:[\s,]*[01](?:px)?){4}\s*\)|inset\(\s*(?:[5-9]\d|100)%|circle\(\s*0[a-z%]*\s*\)"
)
_NO_SCALE = re.compile(r"scale[xy]?\(\s*0(?:\.0\d*)?\s*[,)]")
_TRANSLATION = re.compile(r"translate(?:[xy]|3d)?\(([^)]*)\)")
_FADING = re.compile(r"opacity\(\s*([^\s)]*)")
_PIXELS = {
    "": 1,
    "px": 1,
    "pt": 4 / 3,
    "pc": 16,
    "in": 96,
    "cm": 38,
    "mm": 3.8,
    "rem": 16,
    "vw": 10,
    "vh": 10,
}
_SIZES = ("width", "height", "max-width", "max-height")
_PLACES = ("left", "top", "right", "bottom")
_SHIFTS = ("text-indent", "margin-left", "margin-top")
_RELEVANT = frozenset(
    {
        "display",
        "visibility",
        "opacity",
        "color",
        "background",
        "background-color",
        "background-image",
        "font",
    }
    | {"font-size", "overflow", "overflow-x", "overflow-y", "position", "clip", "clip-path", "transform"}
    | {"content-visibility", "filter", "float", "text-shadow", "-webkit-text-fill-color", "zoom"}
    | {*_SIZES, *_PLACES, *_SHIFTS}
)
_SMALLEST_PIXELS, _FAR_PIXELS, _FAINTEST, _LEAST_CONTRAST = 3.0, 500.0, 0.1, 24
# The width of the screen that a page is judged for, and the distance from which nobody scrolls sideways.
_SCREEN_PIXELS, _BEYOND_PIXELS = 800.0, 3000.0
_CLEAR: Colour = ()
_DEEPEST = 3


class Look(NamedTuple):
    """What an element hands down. A colour of None is not known, as that of a picture is not."""

    size: float = 16.0
    colour: Colour | None = (0, 0, 0)
    background: Colour | None = (255, 255, 255)
    is_visible: bool = True

    @property
    def is_legible(self) -> bool:
        if not self.is_visible or self.size < _SMALLEST_PIXELS or self.colour == _CLEAR:
            return False
        if self.colour is None or self.background is None:
            return True
        return max(map(abs, map(int.__sub__, self.colour, self.background))) >= _LEAST_CONTRAST


def rules(sheet: str) -> Iterator[tuple[str, Style]]:
    """Each selector with its style, but for those that do not hold on an ordinary screen."""
    pieces, heads = _BRACE.split(_COMMENT.sub("", sheet)), list[str]()
    for text, brace in zip(pieces[::2], pieces[1::2], strict=False):
        if brace == "{":
            heads.append(text.rpartition(";")[2].strip())
        elif heads:
            head = heads.pop()
            applies = len(heads) < _DEEPEST and all(
                outer[:6].lower() == "@media" and suits_screen(outer[6:206]) for outer in heads
            )
            if applies and not head.startswith("@") and (style := declarations(text)):
                yield from ((selector.strip(), style) for selector in head.split(","))


@lru_cache(256)
def suits_screen(queries: str) -> bool:
    """Whether one of these media queries holds. Of their conditions, only those on the width are known."""

    def holds(term: str) -> bool:
        if not (found := _WIDTH_CONDITION.fullmatch(term)):
            return bool(_FOR_ANY_SCREEN.fullmatch(term))
        width = _pixels(found[2], 16.0)
        return width is not None and (
            width <= _SCREEN_PIXELS if found[1] == "min" else width >= _SCREEN_PIXELS
        )

    return not queries.strip() or any(
        all(holds(term.strip()) for term in query.split(" and ")) for query in queries.lower().split(",")
    )


def declarations(text: str) -> Style:
    """An important one is there a second time, with `!` before its name."""
    style = {}
    for declaration in _COMMENT.sub("", text.lower()).split(";"):
        name, _, value = _ESCAPE.sub(_unescaped, declaration).partition(":")
        if (name := name.strip()) in _RELEVANT:
            value, important, _ = value.lstrip()[:200].partition("!")
            value = _BARE_CALC.sub(r"\1", value.strip())
            # A reader drops what it does not know, and keeps the value before.
            if name == "display" and not _DISPLAY.fullmatch(value):
                continue
            style[name] = value
            if important:
                style[f"!{name}"] = style[name]
    return style


def _unescaped(escape: re.Match[str]) -> str:
    return escape[2] or chr(int(escape[1], 16)).lower()


def look_within(outer: Look, style: Style) -> Look | None:
    """None if nothing in the element can be seen, whatever the styles inside it."""
    style = {**style, **{name[1:]: value for name, value in style.items() if name[0] == "!"}}
    if _removes(style):
        return None
    size, colour, background, is_visible = outer
    if given := style.get("font-size") or style.get("font"):
        sizes = (word for word in given.replace("/", " ").split() if not re.fullmatch("[1-9]00", word))
        size = next((pixels for word in sizes if (pixels := _pixels(word, size)) is not None), 16.0)
    if (given := style.get("-webkit-text-fill-color") or style.get("color", "inherit")) != "inherit":
        colour = _colour(given)
    if shadow := _colour(
        " ".join(word for word in _COLOUR.findall(style.get("text-shadow", "")) if not word[0].isdigit())
    ):
        # Letters that cannot be seen themselves are seen by their shadow.
        colour = colour if Look(colour=colour, background=background).is_legible else shadow
    for name in ("background", "background-color", "background-image"):
        if "url(" in (given := style.get(name, "")) or "gradient(" in given:
            background = None
            break
        background = (given and _colour(given)) or background
    if "visibility" in style:
        is_visible = style["visibility"] not in ("hidden", "collapse")
    return Look(size, colour, background, is_visible)


def _removes(style: Style) -> bool:
    def is_under(names: tuple[str, ...], limit: float, whole: float = 1000.0) -> bool:
        lengths = (_pixels(style[name], whole) for name in names if name in style)
        return any(length is not None and length < limit for length in lengths)

    is_placed = style.get("position", "static") != "static"
    # A box in the run of the text is as large as its text, whatever size it is given.
    is_inline = style.get("display") == "inline" and not is_placed and "float" not in style
    moves = [
        move
        for found in _TRANSLATION.findall(style.get("transform", ""))
        for move in found.split(",")
        if "%" not in move
    ]
    offsets = [*moves, *(style[name] for name in _PLACES if name in style and is_placed)]
    fading = _FADING.search(style.get("filter", ""))
    return bool(
        style.get("display") == "none"
        or style.get("content-visibility") == "hidden"
        or (fading and (left := _pixels(fading[1], 1.0)) is not None and left < _FAINTEST)
        or 0 < (_pixels(style.get("zoom", ""), 1.0) or 0.0) < _FAINTEST
        or is_under(("opacity",), _FAINTEST, 1.0)
        or is_under(_SHIFTS, -_FAR_PIXELS)
        or any((_pixels(offset.strip(), 1000.0) or 0.0) < -_FAR_PIXELS for offset in offsets)
        or (
            is_placed
            and any(
                (_pixels(style.get(name, ""), 1000.0) or 0.0) > _BEYOND_PIXELS for name in ("left", "right")
            )
        )
        or (
            any(style.get(name) in ("hidden", "clip") for name in ("overflow", "overflow-x", "overflow-y"))
            and not is_inline
            and is_under(_SIZES, _SMALLEST_PIXELS)
        )
        or _NO_AREA.match(style.get("clip") or style.get("clip-path", ""))
        or _NO_SCALE.search(style.get("transform", ""))
    )


def _pixels(length: str, whole: float) -> float | None:
    if not (found := _LENGTH.fullmatch(length)):
        return None
    unit = {"%": whole / 100, "em": whole}.get(found[2], _PIXELS.get(found[2]))
    return None if unit is None else float(found[1]) * unit


@lru_cache(1024)
def _colour(value: str) -> Colour | None:
    for word in _COLOUR.findall(value):
        if word == "transparent":
            return _CLEAR
        numbers = word.partition("(")[2].rstrip(")").replace(",", " ").replace("/", " ").split()
        if len(numbers) == 4 and (_pixels(numbers[3], 1.0) or 0.0) < _FAINTEST:
            return _CLEAR
        # Old mail leaves out the number sign.
        for spelling in (f"{word[:3]}({','.join(numbers[:3])})",) if numbers else (word, f"#{word}"):
            try:
                red, green, blue, *alpha = ImageColor.getrgb(spelling)
            except ValueError:
                continue
            return _CLEAR if alpha and alpha[0] < 255 * _FAINTEST else (red, green, blue)
    return None
