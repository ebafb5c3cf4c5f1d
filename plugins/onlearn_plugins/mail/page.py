"""The text that a mail reader shows of an HTML part."""

import re
from functools import lru_cache
from itertools import islice

from selectolax.lexbor import LexborHTMLParser, LexborNode

from onlearn_plugins.mail.conditions import suits_screen
from onlearn_plugins.mail.selectors import FORMATTING, Matcher, specificity
from onlearn_plugins.mail.sheets import StyleRule, declarations, rules
from onlearn_plugins.mail.styles import Look, look_within

_OPENING, _CLOSING = (re.compile(rf"{start}(?=(?i:{FORMATTING})[\s/>])") for start in ("<", "</"))
# Deep nesting takes quadratic time, so a long page is parsed in pieces.
_PIECE_TAGS, _MOST_PIECES, _MOST_RULES = 5000, 8, 20_000
_PIECE = re.compile(rf"[^<]*+(?:<[^<]*+){{0,{_PIECE_TAGS}}}+")
_BLOCKS = {
    "address", "article", "aside", "blockquote", "br", "button", "caption", "center", "dd", "div", "dl",
    "dt", "fieldset", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr", "img",
    "input", "legend", "li", "main", "nav", "ol", "option", "p", "pre", "section", "select", "summary",
    "table", "td", "textarea", "th", "tr", "ul",
}  # fmt: skip
_UNSHOWN = {
    None, "-comment", "datalist", "iframe", "noembed", "noframes", "rp", "script", "style", "template",
    "title",
}  # fmt: skip
# Text that stands for a picture is seen only while the picture is not, so it is a place for padding.
_ALT, _ALL_ALTS, _LINK = 200, 400, 200
_STYLING_NAMES = ("style", "color", "text", "bgcolor", "background", "size")
_HIDING = frozenset({"hidden", "popover"})
_STYLING = _HIDING.union(_STYLING_NAMES)
# Their look may differ from the outer one without any of those attributes.
_STYLED_ANYWAY = frozenset({"x-a", "dialog"})
_INLINE = frozenset({"span", *(f"x-{name}" for name in FORMATTING.split("|"))})
_SHOWING = frozenset({"display", "visibility"})
_CACHED_LENGTH = 2000
# Giving an element a variable takes as long as giving it so many other properties.
_VARIABLE_COST = 20
_LINKING = frozenset({"x-a", "area", "img", "input"})


def shown_text(html: str) -> str:
    """What can be read, and then the addresses of its links and pictures."""
    page = _Page()
    pieces = (found[0] for found in _PIECE.finditer(html)) if html.count("<") > _PIECE_TAGS else iter([html])
    for piece in islice(pieces, _MOST_PIECES):
        if piece:
            renamed = _CLOSING.sub("</x-", _OPENING.sub("<x-", piece))
            page.read(LexborHTMLParser(renamed.encode(errors="replace")), piece.count("<"))
    return " ".join(["".join(page.texts), *page.links])


class _Page:
    def __init__(self) -> None:
        self.texts: list[str] = []
        self.links: list[str] = []
        self._rules: list[StyleRule] = []
        self._alts_left, self._matcher = _ALL_ALTS, Matcher()

    def read(self, tree: LexborHTMLParser, tags: int) -> None:
        styles, add = self._styles(tree, tags), self.texts.append
        # The next node of each open element, and the element's look, legibility and last character.
        node, look, is_legible, closing = tree.root, Look(), True, " "
        above: list[tuple[LexborNode | None, Look, bool, str]] = []
        while node is not None or above:
            if node is None:
                add(closing)
                node, look, is_legible, closing = above.pop()
                continue
            if (tag := node.tag) == "-text":
                text = node.text_content or ""
                # A space in the colour of the page is still a space.
                add(text if is_legible else " " if text.isspace() else "")
            elif tag == "br":
                add(" ")
            elif tag not in _UNSHOWN:
                attributes = node.attributes
                inner: tuple[Look, bool] | None = look, is_legible
                sheet = styles.get(node.mem_id) if styles else None
                if sheet or tag in _STYLED_ANYWAY or not _STYLING.isdisjoint(attributes):
                    inner = _look_of(tag, attributes, sheet, look)
                if inner is not None:
                    above.append((node.next, look, is_legible, closing))
                    look, is_legible = inner
                    add(closing := " " if tag in _BLOCKS else "")
                    if tag in _LINKING and look.is_visible:
                        self._note(attributes, is_legible)
                    node = node.child
                    if tag == "details" and "open" not in attributes:
                        node = _summary_alone(node)
                    continue
            node = node.next

    def _note(self, attributes: dict[str, str | None], is_legible: bool) -> None:
        for name in ("href", "src"):
            if (link := attributes.get(name)) and not link.startswith("data:"):
                self.links += link[:_LINK].split()[:1]
        alt = attributes.get("alt")
        if alt and is_legible and {attributes.get("width"), attributes.get("height")}.isdisjoint(("0", "1")):
            self.texts.append(alt := alt[: min(_ALT, self._alts_left)])
            self._alts_left -= len(alt)

    def _styles(self, tree: LexborHTMLParser, tags: int) -> dict[int, dict[str, str]]:
        """By element, what the style sheets give it."""
        for sheet in tree.tags("style"):
            if suits_screen((sheet.attributes.get("media") or "")[:1000]):
                self._rules += islice(rules(sheet.text()), _MOST_RULES - len(self._rules))
        self._matcher.open(tree, tags)
        # In case the work runs out, those that hide or show come first.
        places = sorted(enumerate(self._rules), key=lambda each: _SHOWING.isdisjoint(each[1].style))
        matched = []
        for place, (selector, style, is_layered) in places:
            if nodes := self._matcher.matches(
                selector, len(style) + _VARIABLE_COST * "".join(style).count("--")
            ):
                matched.append((not is_layered, specificity(selector), place, style, nodes))
        styles: dict[int, dict[str, str]] = {}
        for *_, style, nodes in sorted(matched):
            for key in nodes:
                styles.setdefault(key, {}).update(style)
        return styles


def _summary_alone(first: LexborNode | None) -> LexborNode | None:
    """Of the children of a closed `details`, only that is shown."""
    while first is not None and first.tag != "summary":
        first = first.next
    while first is not None and (later := first.next) is not None:
        later.remove(recursive=False)
    return first


def _look_of(
    tag: str | None, attributes: dict[str, str | None], sheet: dict[str, str] | None, outer: Look
) -> tuple[Look, bool] | None:
    """With whether its text is legible."""
    if tag in _STYLED_ANYWAY:
        if tag == "x-a" and "href" in attributes:
            # A link has a colour of its own.
            outer = Look(outer.size, None, outer.background, outer.is_visible, outer.variables)
        elif tag == "dialog" and "open" not in attributes:
            attributes = {**attributes, "hidden": None}
    own = tuple(map(attributes.get, _STYLING_NAMES))
    # The cache is not to hold on to long ones.
    is_short = sum(map(len, filter(None, own))) < _CACHED_LENGTH
    styled = _styled if is_short else _styled.__wrapped__
    return styled(
        outer, own, tuple(sheet.items()) if sheet else (), tag in _INLINE, not _HIDING.isdisjoint(attributes)
    )


@lru_cache(512)
def _styled(
    outer: Look,
    own: tuple[str | None, ...],
    sheet: tuple[tuple[str, str], ...],
    is_inline: bool,
    is_hidden: bool,
) -> tuple[Look, bool] | None:
    declared, color, text, bgcolor, background, size = own
    implied = {
        "color": color or text,
        "background-color": bgcolor,
        "background-image": "url()" if background else None,
        "display": "none" if is_hidden else "inline" if is_inline else None,
        # The smallest `size` can still be read.
        "font-size": "10px" if size else None,
    }
    style = {name: value[:200].lower() for name, value in implied.items() if value}
    style.update(sheet)
    if declared:
        style.update(declarations(declared))
    look = look_within(outer, style)
    return look and (look, look.is_legible)
