"""Fuzzes the readers of tables, ARFF, JSON Lines and LIBSVM with atheris. Other arguments go to libFuzzer.

python -m benchmarks.fuzzing.files -max_total_time=120

A reader may refuse a row, but must not crash or hang, and blocks must read exactly as rows do.
"""

import contextlib
import gzip
import io
import sys
import tempfile
from pathlib import Path
from typing import Any

import atheris

with atheris.instrument_imports(include=["onlearn.io"]):
    from onlearn.client.batches import Rows, Sample, to_entry
    from onlearn.io import Schema, blocks
    from onlearn.io.errors import BadRow
    from onlearn.io.files import FileReader
    from onlearn.io.reading import Reading
    from onlearn.protocol.errors import Invalid

_SEEDS = [
    b"p,q,label\n1.5,2,a\n-0,1e3,b\n,NA,a\n3,4,1.0\n5,6,1\n",
    b'Title,,\n\n"",p;q,label\n1,"a ""b""\nc",2\nTotal,3,4\n',
    b"\xef\xbb\xbfsep=;\r\nid;p;label;\r\nk;1,5;2;\r\nl;1.234,5;3;\r\n",
    b'label\tp\n1\t"2\n3\t"4"\n5\t6\n',
    b"%c\n@relation r\n@attribute 'p' real\n@attribute label {a,1}\n@data\n1,a,{2}\n{0 1, 1 1}\n?,'a'\n",
    b'{"x": {"p": "1", "q": true}, "y": "a", "id": 1, "weight": 2}\n{"p": 1, "label": 2.0}\n',
    b'{"x": [1, "2", null], "y": 1, "user": "u"}\n{"x": {"base64": "aGk="}, "y": "1"}\n',
    b"+1 qid:1 1:0.5 3:2 # c\n-1 0:1\n",
    gzip.compress(b"p,label\n1,2\n", mtime=0),
]
_READINGS = [
    Reading(),
    Reading(id="id", missing=("-1", "x")),
    Reading(label="1", no_header=True),
    Reading(no_header=True, ignore=("1",), decimal=","),
    Reading(label="p", text=("q",)),
    Reading(format="tsv", encoding="cp1252"),
    Reading(format="libsvm", width=4),
    Reading(format="jsonl", ignore=("q",)),
]


def _read(path: Path, choice: int, piece_cells: int) -> list[Any]:
    kinds: tuple[Any, ...] = "vector", "vector", "record", "text"
    schema = Schema(kinds[choice & 3], float if choice & 4 else str)
    blocks._PIECE_CELLS = piece_cells
    found: list[Any] = []
    for item in FileReader(schema, _READINGS[choice >> 5], needs_label=bool(choice & 24)).read([str(path)]):
        if isinstance(item.content, BadRow):
            found.append((item.place(), str(item.content)))
            continue
        for offset, sample in enumerate(item.content if isinstance(item.content, Rows) else [item.content]):
            assert isinstance(sample, Sample)
            with contextlib.suppress(Invalid):
                found.append((item.line + offset, to_entry(sample, None)))
    return found


def main() -> None:
    folder = Path(tempfile.mkdtemp(prefix="onlearn-fuzz-"))
    (corpus := folder / "corpus").mkdir()
    for number, seed in enumerate(_SEEDS):
        for choice in (8, 10, 12, 0, 40):
            (corpus / f"{number}-{choice}").write_bytes(bytes([choice]) + seed)

    def check(data: bytes) -> None:
        """The first byte picks the model and the options."""
        if data:
            (path := folder / "input").write_bytes(data[1:])
            with contextlib.redirect_stderr(io.StringIO()):
                by_rows = _read(path, data[0], 10**9)
                assert data[0] & 2 or by_rows == _read(path, data[0], 1)

    options = ["-max_len=400", "-timeout=30", f"-artifact_prefix={folder}/"]
    atheris.Setup([sys.argv[0], *options, *sys.argv[1:], str(corpus)], check)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
