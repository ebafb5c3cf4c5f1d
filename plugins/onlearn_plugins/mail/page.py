"""The text that a mail reader shows of an HTML part."""

import re
from contextlib import suppress
from functools import lru_cache
from itertools import islice

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from onlearn_plugins.mail.styles import Look, Style, declarations, look_within, rules, suits_screen

# A parser reopens these in every paragraph if they are left open, which takes quadratic time and memory.
# So they get other names.
_FORMATTING = "a|b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u"
_OPENING, _CLOSING = (re.compile(rf"{start}(?=(?i:{_FORMATTING})[\s/>])") for start in ("<", "</"))
_FORMATTING_SELECTOR = re.compile(rf"(?<![^\s>+~])(?=(?:{_FORMATTING})(?![\w-]))", re.IGNORECASE)
# Deep nesting takes quadratic time too, so a long page is parsed in pieces.
_PIECE_TAGS, _MOST_PIECES, _MOST_RULES = 5000, 8, 300
_PIECE = re.compile(rf"[^<]*+(?:<[^<]*+){{0,{_PIECE_TAGS}}}+")
# What the selectors of one page may cost, in elements that are given a style.
_MATCHING_WORK = 400_000.0
_COMBINATOR = re.compile(r"[\s>+~]+")
# These pseudo-classes are quick to match, and do not depend on what the reader does.
_STEADY = re.compile(r":(?:root|(?:first|last|only)-child|not\([.#][\w-]+\))")
_BLOCKS = {
    "address", "article", "aside", "blockquote", "br", "button", "caption", "center", "dd", "div", "dl",
    "dt", "fieldset", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr", "img",
    "input", "legend", "li", "main", "nav", "ol", "option", "p", "pre", "section", "select", "summary",
    "table", "td", "textarea", "th", "tr", "ul",
}  # fmt: skip
_UNSHOWN = {
    "-comment", "datalist", "iframe", "noembed", "noframes", "script", "style", "template", "title",
}  # fmt: skip
# Text that stands for a picture is seen only while the picture is not, so it is a place for padding.
_ALT, _ALL_ALTS, _LINK = 200, 400, 200
_STYLING = frozenset({"style", "color", "text", "bgcolor", "background", "hidden", "size"})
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
        self._rules: list[tuple[str, Style]] = []
        self._alts_left, self._work_left = _ALL_ALTS, _MATCHING_WORK

    def read(self, tree: LexborHTMLParser, tags: int) -> None:
        styles, texts = self._styles(tree, tags), self.texts
        # The next node of each open element, and the element's look, legibility and last character.
        node, look, is_legible, closing = tree.root, Look(), True, " "
        above: list[tuple[LexborNode | None, Look, bool, str]] = []
        while node is not None or above:
            if node is None:
                texts.append(closing)
                node, look, is_legible, closing = above.pop()
                continue
            if (tag := node.tag or "-comment") == "-text":
                text = node.text_content or ""
                # A space in the colour of the page is still a space.
                texts.append(text if is_legible else " " if text.isspace() else "")
            elif tag == "br":
                texts.append(" ")
            elif tag not in _UNSHOWN:
                attributes = node.attributes
                inner: Look | None = look
                if styles or tag == "x-a" or not _STYLING.isdisjoint(attributes):
                    inner = _look_of(tag, attributes, styles.get(node.mem_id), look)
                if inner is not None:
                    above.append((node.next, look, is_legible, closing))
                    is_legible = is_legible if inner == look else _is_legible(inner)
                    look, closing = inner, " " if tag in _BLOCKS else ""
                    texts.append(closing)
                    if tag in _LINKING and look.is_visible:
                        self._note(attributes, is_legible)
                    node = node.child
                    continue
            node = node.next

    def _note(self, attributes: dict[str, str | None], is_legible: bool) -> None:
        for name in ("href", "src"):
            if (link := attributes.get(name)) and not link.startswith("data:"):
                self.links += link[:_LINK].split()[:1]
        is_tiny = attributes.get("width") in ("0", "1") or attributes.get("height") in ("0", "1")
        if (alt := attributes.get("alt")) and is_legible and not is_tiny:
            self.texts.append(alt := alt[: min(_ALT, self._alts_left)])
            self._alts_left -= len(alt)

    def _styles(self, tree: LexborHTMLParser, tags: int) -> dict[int, dict[str, str]]:
        """By element, what the style sheets give it."""
        for sheet in tree.css("style"):
            if suits_screen((sheet.attributes.get("media") or "")[:200]):
                self._rules += rules(sheet.text())
        # Of too many, those that hide or show.
        self._rules.sort(key=lambda rule: not {"display", "visibility"} & rule[1].keys())
        del self._rules[_MOST_RULES:]
        afforded = []
        for selector, style in self._rules:
            is_steady = ":" not in _STEADY.sub("", selector)
            if selector and is_steady and (work := _work(selector, tags)) <= self._work_left:
                self._work_left -= work
                afforded.append((selector, style))
        styles: dict[int, dict[str, str]] = {}
        for selector, style in sorted(afforded, key=lambda rule: _specificity(rule[0])):
            with suppress(SelectolaxError):
                for node in tree.css(_FORMATTING_SELECTOR.sub("x-", selector)):
                    styles.setdefault(node.mem_id, {}).update(style)
        return styles


def _work(selector: str, tags: int) -> float:
    """At worst, each combinator multiplies the search by the number of elements."""
    combinators = min(len(_COMBINATOR.findall(selector)), 8)
    return float(tags + len(selector) + tags * (tags / 3) ** combinators / 150)


def _specificity(selector: str) -> tuple[int, int]:
    return selector.count("#"), selector.count(".") + selector.count("[")


def _look_of(tag: str, attributes: dict[str, str | None], sheet: Style | None, outer: Look) -> Look | None:
    if tag == "x-a" and "href" in attributes:
        # A link has a colour of its own.
        outer = Look(outer.size, None, outer.background, outer.is_visible)
    if sheet is None and _STYLING.isdisjoint(attributes):
        return outer
    own = tuple([(name, (value or "")[:2000]) for name, value in attributes.items() if name in _STYLING])
    return _styled(outer, own, tuple(sheet.items()) if sheet else (), tag == "span" or tag.startswith("x-"))


@lru_cache(512)
def _styled(
    outer: Look, own: tuple[tuple[str, str], ...], sheet: tuple[tuple[str, str], ...], is_inline: bool
) -> Look | None:
    given = dict(own)
    implied = {
        "color": given.get("color") or given.get("text"),
        "background-color": given.get("bgcolor"),
        "background-image": "url()" if given.get("background") else None,
        "display": "none" if "hidden" in given else "inline" if is_inline else None,
        # The smallest `size` can still be read.
        "font-size": "10px" if "size" in given else None,
    }
    style = {name: value.lower()[:200] for name, value in implied.items() if value}
    return look_within(outer, {**style, **dict(sheet), **declarations(given.get("style", ""))})


@lru_cache(512)
def _is_legible(look: Look) -> bool:
    return look.is_legible
