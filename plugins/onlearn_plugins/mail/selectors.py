"""Finds the elements of a page that selectors match, with bounded work.

The parser's own matching backtracks, so each combinator can multiply its time by the number of elements.
It is given one compound at a time, and the combinators are followed here, each in one pass.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from operator import attrgetter

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

# A parser reopens these in every paragraph if they are left open, which takes quadratic time and memory.
# So a page has them under other names, with `x-` in front.
FORMATTING = "a|b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u"
_RENAMED = re.compile(rf"(\[[^\]]*\]?)|(?<![^\s>+~(,])(?=(?:{FORMATTING})(?![\w-]))", re.IGNORECASE)
_PSEUDO_CLASS = re.compile(r"\[[^\]]*\]?|(?<!:):([a-z-]+(?:\((?:ltr|rtl)\))?)", re.IGNORECASE)
_ALWAYS, _NEVER = ":not(:not(*))", ":not(*)"
# A page is judged as it opens, before its reader has done anything.
_AS_OPENED = {
    **dict.fromkeys(
        ("hover", "active", "focus", "focus-within", "focus-visible", "visited", "target"), _NEVER
    ),
    **dict.fromkeys(("link", "any-link"), ":is(x-a[href])"),
    "defined": _ALWAYS,
    "dir(ltr)": _ALWAYS,
    "dir(rtl)": _NEVER,
    "scope": ":root",
}
_PIECE = re.compile(
    r"""\\.|\[(?:"[^"]*"|'[^']*'|[^\]])*+\]?|[()]|\s*+[>+~,]\s*|\s+|[^\s\\\[()>+~,]+|.""", re.DOTALL
)
_SEARCH = re.compile(r"[\s>+~]+|:has|:nth-|-of-type", re.IGNORECASE)
_NO_SEARCH = re.compile(r"\[[^\]]*\]?|(?<=:nth-child)\([-+\dn\s]*\)|\s*,\s*")
_UNCOUNTED = re.compile(r":where\([^()]*\)|(?<=\[)[^\]]*|:(?:is|not|has)(?=\()", re.IGNORECASE)
_TYPE = re.compile(r"(?<![^\s>+~(])[a-z]", re.IGNORECASE)
# What the selectors of one page may cost, in elements that are handled here. The parser is quicker.
_WORK, _PER_LOOK, _PER_STEP = 400_000.0, 0.03, 10

Nodes = dict[int, LexborNode]


def listed(selectors: str) -> list[str]:
    """Those of a list."""
    if "(" not in selectors and "[" not in selectors:
        return [selector.strip() for selector in selectors.split(",")]
    found = [""]
    for piece, is_outside in _pieces(selectors):
        if is_outside and piece.strip() == ",":
            found.append("")
        else:
            found[-1] += piece
    return [selector.strip() for selector in found]


def specificity(selector: str) -> tuple[int, int, int]:
    counted = _UNCOUNTED.sub("", selector)
    return counted.count("#"), sum(map(counted.count, ".[:")), len(_TYPE.findall(counted))


class Matcher:
    def __init__(self) -> None:
        self._work_left = _WORK

    def open(self, tree: LexborHTMLParser, tags: int) -> None:
        """The next piece of the page."""
        self._tree, self._tags = tree, tags
        self._compounds: dict[str, Nodes] = {}

    def matches(self, selector: str, properties: int) -> Nodes:
        """Nothing once the page's work is spent, which includes giving each element so many `properties`."""
        self._work_left -= len(selector)
        found: Nodes | None = None
        for combinator, compound in _steps(selector) if self._work_left > 0 else ():
            nodes = self._with(compound)
            self._work_left -= len(nodes) * (1 + properties / 4) + _PER_STEP
            found = nodes if found is None else self._related(nodes, combinator, found)
            if not found or self._work_left < 0:
                return {}
        return found or {}

    def _with(self, compound: str) -> Nodes:
        if compound not in self._compounds:
            nodes = self._compounds[compound] = Nodes()
            # Within parentheses the parser does search, and each search may start all the others anew.
            searches = min(len(_SEARCH.findall(_NO_SEARCH.sub("", compound))), 8)
            work = self._tags * (_PER_LOOK * (1 + len(compound) / 20) + (self._tags / 3) ** searches / 150)
            if work <= self._work_left:
                self._work_left -= work
                spelled = _PSEUDO_CLASS.sub(
                    _as_opened, _RENAMED.sub(lambda found: found[1] or "x-", compound)
                )
                with suppress(SelectolaxError):
                    nodes.update((node.mem_id, node) for node in self._tree.css(spelled))
        return self._compounds[compound]

    def _related(self, nodes: Nodes, combinator: str, others: Nodes) -> Nodes:
        """The `nodes` that lie in, or after, one of the `others`."""
        step: Callable[[LexborNode], LexborNode | None]
        step = attrgetter("parent") if combinator in " >" else _element_before
        leads_to_one = dict.fromkeys(others, True)
        related = {}
        for key, node in nodes.items():
            way, reached = [], step(node)
            while reached is not None and reached.mem_id not in leads_to_one and combinator in " ~":
                way.append(reached.mem_id)
                reached = step(reached)
            if is_related := reached is not None and leads_to_one.get(reached.mem_id, False):
                related[key] = node
            leads_to_one.update(dict.fromkeys(way, is_related))
        self._work_left -= len(leads_to_one) + 2 * len(nodes)
        return related


def _as_opened(found: re.Match[str]) -> str:
    return _AS_OPENED.get((found[1] or "").lower(), found[0])


def _element_before(node: LexborNode) -> LexborNode | None:
    before = node.prev
    # Only an element's tag begins with a letter. Older parsers have no `is_element_node`.
    while before is not None and not (before.tag or "")[:1].isalpha():
        before = before.prev
    return before


def _steps(selector: str) -> Iterator[tuple[str, str]]:
    """Each compound, with the combinator before it."""
    combinator, compound = " ", ""
    for piece, is_outside in _pieces(selector):
        if is_outside and piece.strip() in ("", ">", "+", "~"):
            yield combinator, compound
            combinator, compound = piece.strip() or " ", ""
        else:
            compound += piece
    yield combinator, compound


def _pieces(selector: str) -> Iterator[tuple[str, bool]]:
    """Each with whether it is outside all parentheses."""
    depth = 0
    for piece in _PIECE.findall(selector):
        depth += (piece == "(") - (piece == ")")
        yield piece, depth <= 0
