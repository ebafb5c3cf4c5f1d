"""The files of the IAM On-Line Handwriting Database: strokes in XML, and their texts in another folder."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from xml.etree.ElementTree import Element

from onlearn.client.batches import Sample
from onlearn.io.errors import BadRow

ROOT = "WhiteboardCaptureSession"
# A page, and the number of one of its lines.
_LINE = re.compile(r"([a-z]\d\d-\d\d\d[a-z]?)-(\d\d)")
# Stands in a text for what its writer crossed out.
_CROSSED_OUT = "#"


def lines_in(folder: Path) -> Iterator[Path]:
    return (path for path in folder.rglob("*.xml") if _LINE.fullmatch(path.stem))


def read_session(path: Path, name: str, root: Element) -> Iterator[tuple[str, Sample]]:
    """A file of one line, or of a whole page with its own transcription. Its page stands for its writer."""
    try:
        strokes = [
            [[float(point.attrib["x"]), float(point.attrib["y"])] for point in stroke.iter("Point")]
            for stroke in root.iter("Stroke")
        ]
    except (KeyError, ValueError):
        raise BadRow(f"{name}: each <Point> needs a number for x and for y") from None
    text, id, page = "\n".join(line.get("text", "") for line in root.iter("TextLine")), None, None
    if named := _LINE.fullmatch(path.stem):
        id, page, number = named[0], named[1], int(named[2])
        texts = _texts(path.resolve().parent, page)
        if texts and not 0 < number <= len(texts):
            raise BadRow(f"{name}: {page}.txt has no line {number} after CSR:")
        text = texts[number - 1] if texts else text
    if _CROSSED_OUT not in text:
        yield name, Sample(strokes, text or None, id, user=page)


@lru_cache(maxsize=4)
def _texts(folder: Path, page: str) -> list[str]:
    """From beside the strokes, or from `ascii` in a folder above, as the database's archives unpack."""
    tail = Path(page[:3], page[:7], f"{page}.txt")
    places = (above / ascii / tail for above in folder.parents[:5] for ascii in ("ascii", "ascii-all/ascii"))
    if not (found := next(filter(Path.is_file, (folder / tail.name, *places)), None)):
        return []
    written = found.read_text("latin-1").partition("CSR:")[2]
    return [line.strip() for line in written.splitlines() if line.strip()]
