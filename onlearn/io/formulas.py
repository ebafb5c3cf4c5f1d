"""Finds the formulas of an .xlsx sheet that have no saved value, which calamine gives as empty cells."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import fromstring, iterparse
from zipfile import ZipFile, is_zipfile

_FORMULA_TAG = re.compile(rb"[<:]f[\s>/]")
_REFERENCE = re.compile(r"([A-Z]{1,3})([0-9]{1,7})")


def unsaved_formulas(path: Path, sheet: str) -> Iterator[tuple[str, int, int]]:
    """Each one's reference, such as B2, and its row and column from 0."""
    if not _FORMULA_TAG.search(xml := _sheet_xml(path, sheet)):
        return
    for _, element in iterparse(io.BytesIO(xml)):
        if not element.tag.endswith("}row"):
            continue
        for cell in element:
            value = cell.findtext("{*}v")
            # A formula may well have given empty text.
            is_saved = value or (value == "" and cell.get("t") == "str") or cell.find("{*}is") is not None
            if is_saved or cell.find("{*}f") is None:
                continue
            if reference := _REFERENCE.fullmatch(cell.get("r", "")):
                letters = enumerate(reversed(reference[1]))
                column = sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in letters)
                yield reference[0], int(reference[2]) - 1, column - 1
        element.clear()


def _sheet_xml(path: Path, sheet: str) -> bytes:
    """Empty for a workbook of another kind."""
    if not is_zipfile(path):
        return b""
    with ZipFile(path) as parts:
        if "xl/workbook.xml" not in parts.namelist():
            return b""
        sheets = fromstring(parts.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet")
        entries = [each for each in sheets if each.get("name") == sheet]
        ids = {value for each in entries for name, value in each.items() if name.endswith("}id")}
        relations = fromstring(parts.read("xl/_rels/workbook.xml.rels"))
        target = next((each.get("Target", "") for each in relations if each.get("Id") in ids), "")
        name = target.lstrip("/") if target.startswith(("/", "xl/")) else f"xl/{target}"
        return parts.read(name)
