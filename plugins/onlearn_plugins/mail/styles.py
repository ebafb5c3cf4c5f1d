"""Whether text can be seen, given its element's style."""

import re
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from PIL import ImageColor

from onlearn_plugins.mail.lengths import FONT_SIZE, pixels_of
from onlearn_plugins.mail.sheets import PAINT, PLACES, SHIFTS, SIZES, Style, resolved, substituted

Colour = tuple[int, ...]

_COLOUR = re.compile(r"(?:rgb|hsl)a?\([^)]{0,60}\)|#?\w+")
_NO_AREA = re.compile(
    r"rect\((?:[\s,]*[01](?:px)?){4}\s*\)|inset\(\s*(?:[5-9]\d|100)%|circle\(\s*0[a-z%]*\s*\)"
)
_SCALING = re.compile(r"scale(?:[xy]|3d)?\(([^)]*)\)")
_TRANSLATION = re.compile(r"translate(?:[xy]|3d)?\(([^)]*)\)")
_FADING = re.compile(r"opacity\(\s*([^\s)]*)")
_NOT_PLACING = PAINT | {"display", "width", "height"}
_SMALLEST_PIXELS, _FAR_PIXELS, _FAINTEST, _LEAST_CONTRAST = 3.0, 500.0, 0.1, 24
# The distance from which nobody scrolls sideways.
_BEYOND_PIXELS = 3000.0
_CLEAR: Colour = ()
_MOST_VARIABLES = 300


class Look(NamedTuple):
    """What an element hands down. A colour of None is not known, as that of a picture is not."""

    size: float = FONT_SIZE
    colour: Colour | None = (0, 0, 0)
    background: Colour | None = (255, 255, 255)
    is_visible: bool = True
    variables: frozenset[tuple[str, str]] = frozenset()

    @property
    def is_legible(self) -> bool:
        if not self.is_visible or self.size < _SMALLEST_PIXELS or self.colour == _CLEAR:
            return False
        if self.colour is None or self.background is None:
            return True
        return max(map(abs, map(int.__sub__, self.colour, self.background))) >= _LEAST_CONTRAST


def look_within(outer: Look, style: Style) -> Look | None:
    """None if nothing in the element can be seen, whatever the styles inside it."""
    size, colour, background, is_visible, variables = outer
    names = "".join(style)
    if "!" in names:
        style = {**style, **{name[1:]: value for name, value in style.items() if name[0] == "!"}}
    if "--" in names or "var(" in "".join(style.values()).lower():
        style, variables = _with_variables(style, variables)
    if style.get("display") == "none" or (not (style.keys() <= _NOT_PLACING) and _removes(style)):
        return None
    if given := style.get("font-size") or style.get("font"):
        sizes = (word for word in given.replace("/", " ").split() if not re.fullmatch("[1-9]00", word))
        size = next((pixels for word in sizes if (pixels := pixels_of(word, size)) is not None), FONT_SIZE)
    if (given := style.get("-webkit-text-fill-color") or style.get("color", "inherit")) != "inherit":
        colour = _colour(given)
    if "text-shadow" in style and (
        shadow := _colour(
            " ".join(word for word in _COLOUR.findall(style["text-shadow"]) if not word[0].isdigit())
        )
    ):
        # Letters that cannot be seen themselves are seen by their shadow.
        colour = colour if Look(colour=colour, background=background).is_legible else shadow
    for name in ("background", "background-color", "background-image"):
        if "url(" in (given := style.get(name, "")) or "gradient(" in given:
            background = None
            break
        background = (given and (colour if "currentcolor" in given else _colour(given))) or background
    if "visibility" in style:
        is_visible = style["visibility"] not in ("hidden", "collapse")
    return Look(size, colour, background, is_visible, variables)


def _with_variables(
    style: Style, inherited: frozenset[tuple[str, str]]
) -> tuple[Style, frozenset[tuple[str, str]]]:
    """The style with their values put in, and the variables that the element hands down."""
    variables = dict(inherited)
    declared = ((name, value) for name, value in style.items() if name.startswith("--"))
    if own := dict(islice(declared, max(_MOST_VARIABLES - len(variables), 0))):
        variables |= own
        variables |= {name: substituted(value, variables) for name, value in own.items()}
        inherited = frozenset(variables.items())
    return resolved(style, variables), inherited


def _removes(style: Style) -> bool:
    def is_under(names: tuple[str, ...], limit: float, whole: float = 1000.0) -> bool:
        lengths = (pixels_of(style[name], whole) for name in names if name in style)
        return any(length is not None and length < limit for length in lengths)

    is_placed = style.get("position", "static") != "static"
    # A box in the run of the text is as large as its text, whatever size it is given.
    is_inline = style.get("display") == "inline" and not is_placed and "float" not in style
    translations = [*_TRANSLATION.findall(style.get("transform", "")), style.get("translate", "")]
    moves = [move for move in " ".join(translations).replace(",", " ").split() if "%" not in move]
    scalings = [*_SCALING.findall(style.get("transform", "")), style.get("scale", "")]
    scales = [pixels_of(scale, 1.0) for each in scalings for scale in each.replace(",", " ").split()[:2]]
    offsets = [*moves, *(style[name] for name in PLACES if name in style and is_placed)]
    fading = _FADING.search(style.get("filter", ""))
    return bool(
        style.get("content-visibility") == "hidden"
        or (fading and (left := pixels_of(fading[1], 1.0)) is not None and left < _FAINTEST)
        or 0 < (pixels_of(style.get("zoom", ""), 1.0) or 0.0) < _FAINTEST
        or is_under(("opacity",), _FAINTEST, 1.0)
        or is_under(SHIFTS, -_FAR_PIXELS)
        or any((pixels_of(offset, 1000.0) or 0.0) < -_FAR_PIXELS for offset in offsets)
        or (
            is_placed
            and any(
                (pixels_of(style.get(name, ""), 1000.0) or 0.0) > _BEYOND_PIXELS for name in ("left", "right")
            )
        )
        or (
            any(style.get(name) in ("hidden", "clip") for name in ("overflow", "overflow-x", "overflow-y"))
            and not is_inline
            and is_under(SIZES, _SMALLEST_PIXELS)
        )
        or _NO_AREA.match(style.get("clip") or style.get("clip-path", ""))
        or any(scale is not None and abs(scale) < _FAINTEST for scale in scales)
    )


@lru_cache(1024)
def _colour(value: str) -> Colour | None:
    for word in _COLOUR.findall(value):
        if word == "transparent":
            return _CLEAR
        numbers = word.partition("(")[2].rstrip(")").replace(",", " ").replace("/", " ").split()
        if len(numbers) == 4 and (pixels_of(numbers[3], 1.0) or 0.0) < _FAINTEST:
            return _CLEAR
        # Old mail leaves out the number sign.
        for spelling in (f"{word[:3]}({','.join(numbers[:3])})",) if numbers else (word, f"#{word}"):
            try:
                red, green, blue, *alpha = ImageColor.getrgb(spelling)
            except ValueError:
                continue
            return _CLEAR if alpha and alpha[0] < 255 * _FAINTEST else (red, green, blue)
    return None
