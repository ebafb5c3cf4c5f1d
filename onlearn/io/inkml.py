"""InkML (W3C, 2011): a drawing per innermost labelled `traceGroup`, or one for the whole file."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError, fromstring

from onlearn.client.batches import Sample
from onlearn.io.errors import BadRow

Stroke = list[list[float]]

_XML_ID = "{http://www.w3.org/XML/1998/namespace}id"
# An order of difference, then a value. Values need no space between them where a sign or mark parts them.
_VALUE = re.compile(r"""([!'"]?)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|#[\dA-Fa-f]+|\S)""")
_ORDERS = {"!": 0, "'": 1, '"': 2}
_GROUPS = ("traceGroup", "traceView")
_FORMAT_LINKS = ("traceFormatRef", "inkSourceRef", "contextRef")


class _BadInk(Exception):
    """A fault that does not know its place yet."""


def parsed(name: str, data: bytes, first_line: int) -> Element:
    """Without namespaces in its tags."""
    try:
        root = fromstring(data)
    except ParseError as error:
        place = f"{name}, line {error.position[0] + first_line - 1}"
        raise BadRow(f"{place}: this is not well-formed XML; mend it, or export the file again") from None
    except (LookupError, ValueError):
        raise BadRow(f"{name}: its encoding cannot be read; save the file as UTF-8") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


def read_inkml(name: str, root: Element, lines: bool) -> Iterator[tuple[str, Sample]]:
    if root.tag != "ink":
        raise BadRow(f"{name}: this is XML but not InkML, which starts with <ink>")
    place = name
    try:
        document = _Document(root)
        for number, (group, writer) in enumerate((_lines if lines else _symbols)(root, None), 1):
            place = name if group is root else f"{name}, drawing {number}"
            yield place, Sample(document.strokes(group), _label(group), user=writer)
    except _BadInk as error:
        raise BadRow(f"{place}: {error}") from None
    except RecursionError:
        raise BadRow(f"{place}: its groups are nested too deeply, or refer to each other") from None


def _annotation(element: Element, *kinds: str) -> str | None:
    notes = {
        note.get("type", "").lower(): (note.text or "").strip() for note in element.findall("annotation")
    }
    return next((notes[kind] for kind in kinds if notes.get(kind)), None)


def _label(group: Element) -> str | None:
    return _annotation(group, "truth", "label", "transcription")


def _symbols(group: Element, writer: str | None) -> Iterator[tuple[Element, str | None]]:
    writer = _annotation(group, "writer") or writer
    inner = group.findall("traceGroup")
    if not inner or (_label(group) and not any(map(_label, group.iterfind(".//traceGroup")))):
        yield group, writer
        return
    for child in inner:
        yield from _symbols(child, writer)


def _lines(group: Element, writer: str | None) -> Iterator[tuple[Element, str | None]]:
    """The outermost labelled groups. Ink with no label, such as a sketch among the lines, is left out."""
    writer = _annotation(group, "writer") or writer
    inner = [child for child in group if child.tag in _GROUPS and any(map(_label, child.iter()))]
    is_page = any(_annotation(each, "type") == "Textline" for child in inner for each in child.iter())
    if not inner or (_label(group) and not is_page):
        yield from [(group, writer)] if _label(group) else _symbols(group, writer)
        return
    for child in inner:
        yield from _lines(child, writer)


class _Document:
    def __init__(self, root: Element) -> None:
        self._by_id = {id: each for each in root.iter() if (id := each.get(_XML_ID) or each.get("id"))}
        self._formats: dict[Element, Element | None] = {}
        # Some writers define one format and never refer to it.
        formats = root.findall(".//traceFormat")
        self._note_formats(root, formats[0] if len(formats) == 1 else None)

    def strokes(self, group: Element) -> list[Stroke]:
        strokes: list[Stroke] = []
        # The strokes that are still to be continued, by their latest trace.
        unfinished: dict[Element | None, Stroke] = {}
        for trace in self._gather(group, set()):
            points, part = _read_trace(trace.text or "", self._formats.get(trace)), trace.get("continuation")
            reference = trace.get("priorRef")
            prior = self._find(reference) if reference else next(reversed(unfinished), None)
            if part in ("middle", "end") and prior in unfinished:
                stroke = unfinished.pop(prior)
                stroke += points[1:] if points[:1] == stroke[-1:] else points
            else:
                strokes.append(stroke := points)
            if part in ("begin", "middle"):
                unfinished[trace] = stroke
        if not (strokes := [stroke for stroke in strokes if stroke]):
            raise _BadInk("there is no ink; give it a <trace> with points")
        return strokes

    def _gather(self, element: Element, seen: set[Element]) -> Iterator[Element]:
        """A trace that a group both holds and views counts once."""
        if element in seen:
            return
        seen.add(element)
        if element.tag == "trace" and element.get("type") != "penUp":
            yield element
        elif element.tag == "traceView" and (reference := element.get("traceDataRef")):
            if element.get("from") or element.get("to"):
                raise _BadInk("a <traceView> with `from` or `to` cannot be read; refer to whole traces")
            if (target := self._find(reference)) is None:
                raise _BadInk("a <traceView> refers to a trace that is not in this file; add the trace")
            yield from self._gather(target, seen)
        elif element.tag in ("ink", "traceGroup", "traceView"):
            for child in element:
                yield from self._gather(child, seen)

    def _find(self, reference: str) -> Element | None:
        return self._by_id.get(reference.removeprefix("#"))

    def _note_formats(self, parent: Element, current: Element | None) -> None:
        for child in parent:
            if child.tag in ("context", "traceFormat"):
                current = self._format_of(child, current)
            elif child.tag == "trace":
                self._formats[child] = self._format_of(child, current)
            elif child.tag in ("traceGroup", "definitions"):
                self._note_formats(child, self._format_of(child, current))

    def _format_of(self, element: Element, inherited: Element | None) -> Element | None:
        if element.tag == "traceFormat":
            return element
        if element.tag in ("context", "inkSource") and (own := element.find(".//traceFormat")) is not None:
            return own
        for link in _FORMAT_LINKS:
            if (target := self._find(element.get(link, ""))) is not None:
                return self._format_of(target, inherited)
        return inherited


def _read_trace(text: str, trace_format: Element | None) -> Stroke:
    channels = [] if trace_format is None else trace_format.findall("channel")
    names = [channel.get("name", "").upper() for channel in channels] or ["X", "Y"]
    points = [values for point in text.split(",") if (values := _VALUE.findall(point))]
    axes = []
    try:
        for column in map(names.index, "XY"):
            sign = -1 if channels and channels[column].get("orientation") == "-ve" else 1
            axes.append([sign * value for value in _absolute([point[column] for point in points])])
    except (ValueError, IndexError, OverflowError):
        raise _BadInk("each point of a <trace> needs a number for X and for Y, and then a comma") from None
    return [[x, y] for x, y in zip(*axes, strict=True)]


def _absolute(values: list[tuple[str, str]]) -> Iterator[float]:
    """A mark says whether this value and the later ones are places, speeds or accelerations."""
    order, place, speed, number = 0, 0.0, 0.0, 0.0
    for mark, text in values:
        order = _ORDERS.get(mark, order)
        if text != "*":
            number = float(int(text[1:], 16) if text.startswith("#") else text)
        speed = (number - place, number, speed + number)[order]
        place = place + speed if order else number
        yield place
