"""An image file, a folder of images, or a folder with a folder of images per label.

The files go to the daemon as they are: decoding them is the extractor's job.
"""

import re
import unicodedata
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from onlearn.client.batches import Sample
from onlearn.io.errors import BadRow
from onlearn.io.source import name_of
from onlearn.protocol.limits import MIB

# With some that no extractor may decode, since a refusal is better than a photograph silently left out.
_SUFFIX = re.compile(
    r"\.(png|apng|jpe?g|jpe|jfif|gif|bmp|tiff?|webp|avif|hei[cf]|jp2|jxl|p[bgpn]m|ico|dng|cr[23]|nef|arw)",
    re.IGNORECASE,
)
# Long enough that no table's header, such as `BMI,age` or `P1 P2`, starts like this.
_SIGNATURE = re.compile(
    rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a|BM....\0\0\0\0|II\*\0|MM\0\*|RIFF....WEBP|\0\0\0\x0cjP  "
    rb"|\0\0..ftyp(avi[fs]|hei[cx]|mif1)|P[1-6]\s+(#[^\n]*\n\s*)*\d+\s+\d+\s",
    re.DOTALL,
)
_LITTER = {"__macosx", "@eadir", "$recycle.bin", "system volume information", "thumbs.db", "desktop.ini"}
_LARGEST_FILE = 256 * MIB
_FILES_TO_JUDGE_BY = 200


def recognises(path: Path, start: bytes) -> bool:
    """`start` is the beginning of the file. A folder counts if at least a third of its files are images."""
    if start or not path.is_dir():
        return bool(_SUFFIX.fullmatch(path.suffix) or _SIGNATURE.match(start))
    try:
        verdicts = [_is_image(file) for file in islice(_files_below(path), _FILES_TO_JUDGE_BY)]
    except OSError:
        return False
    return 3 * sum(verdicts) >= len(verdicts) > 0


def read(path: Path, stream: BinaryIO | None) -> Iterator[tuple[str, Sample]]:
    """Each image with its place. `stream` is None for a folder, in which other files are passed over."""
    try:
        if stream is not None:
            yield name_of(path), Sample(_contents(path, stream))
            return
        for file, label in _interleaved(_by_label(path)):
            with file.open("rb") as opened:
                contents = _contents(file, opened)
            yield str(file), Sample(contents, label)
    except OSError as error:
        raise BadRow(f"{error.filename or path}: cannot be read: {error.strerror or error}") from None


def _contents(path: Path, stream: BinaryIO) -> bytes:
    contents = b"".join(islice(iter(lambda: stream.read(MIB), b""), _LARGEST_FILE // MIB))
    if not contents:
        raise BadRow(f"{path}: the file is empty; replace or remove it")
    if stream.read(1):
        raise BadRow(f"{path}: the file is larger than {_LARGEST_FILE // MIB} MiB; scale the image down")
    return contents


def _by_label(folder: Path) -> dict[str | None, list[Path]]:
    """Lists everything first, so that a wrong layout is refused before anything is learned."""
    files: dict[str | None, list[Path]] = {}
    for entry in _entries(folder):
        if not entry.is_dir():
            files.setdefault(None, []).extend(filter(_is_image, [entry]))
            continue
        inside = _entries(entry)
        for deeper in filter(Path.is_dir, inside):
            if any(map(_is_image, _files_below(deeper))):
                raise BadRow(
                    f"{deeper}: images lie in folders within folders, so their label is unclear; "
                    "name the folder that holds one folder of images per label"
                )
        if images := [file for file in inside if not file.is_dir() and _is_image(file)]:
            files.setdefault(_label(entry), []).extend(images)
    if not any(files.values()):
        raise BadRow(f"{folder}: the folder holds no images")
    return files


def _interleaved(files: dict[str | None, list[Path]]) -> list[tuple[Path, str | None]]:
    """Spreads each label evenly over the whole run, however unequal their numbers are."""
    placed = [
        ((index + 0.5) / len(own), file, label)
        for label, own in files.items()
        for index, file in enumerate(own)
    ]
    return [(file, label) for _, file, label in sorted(placed, key=lambda entry: entry[0])]


def _label(folder: Path) -> str:
    if any(unicodedata.category(letter) == "Cs" for letter in folder.name):
        raise BadRow(f"{str(folder)!a}: the folder's name is not UTF-8 text; rename it")
    # macOS stores an accented letter as two characters, and a keyboard types it as one.
    return unicodedata.normalize("NFC", folder.name)


def _entries(folder: Path) -> list[Path]:
    return sorted(
        entry for entry in folder.iterdir() if entry.name[0] != "." and entry.name.lower() not in _LITTER
    )


def _files_below(folder: Path, levels: int = 3) -> Iterator[Path]:
    for entry in _entries(folder):
        if not entry.is_dir():
            yield entry
        elif levels > 1:
            yield from _files_below(entry, levels - 1)


def _is_image(file: Path) -> bool:
    if not file.is_file():
        # Opening a pipe would wait for ever. A dangling link is let through, to be reported when it is read.
        return not file.exists() and bool(_SUFFIX.fullmatch(file.suffix))
    if _SUFFIX.fullmatch(file.suffix):
        return True
    with file.open("rb") as opened:
        return bool(_SIGNATURE.match(opened.read(512)))
