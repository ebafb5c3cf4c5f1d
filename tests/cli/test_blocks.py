"""The block reader must give exactly what the row reader gives."""

import struct
import tracemalloc
from random import Random

import pytest

from onlearn.client.batches import Rows
from onlearn.io import Schema, blocks, lines, read
from onlearn.io.errors import BadRow
from onlearn.io.files import FileReader, Item
from onlearn.io.reading import Reading

ODD_CELLS = [
    *["", " ", "-0", "-0.0", "+1", ".5", "5.", "007", "1e5", "1E-0", "1e999", "1e-999", "NA", "nan", "null"],
    *[
        "true",
        "-99",
        "1,5",
        "1.234",
        "1,234",
        '"2"',
        '"1,5"',
        '"',
        ' "3" ',
        "[1]",
        "1 2",
        "x",
        "\ufeff1",
        "１",
    ],
    *["inf", "-nan", "NaN", "N/A", "0x1F", "1_0", "\t4", "1e", "--1", "+-1", "1f", ".", "\0", "-00"],
    *["9" * 30, "9007199254740993", "0." + "3" * 40, "2.2250738585072011e-308", "\udcff", "Total", "label"],
]


@pytest.fixture
def models(client):
    for task in ("classify", "regress"):
        client.create(task, "vector", "widrow_hoff", task=task)
    return client


def outcomes(client, path, model, needs_label, **options):
    """Each row's line and exact content or fault, and how many came in blocks."""
    found, fast = [], 0
    for item in FileReader(Schema.of(client.describe(model), client), Reading(**options), needs_label).read(
        [str(path)]
    ):
        if isinstance(item.content, BadRow):
            found.append((item.place(), str(item.content)))
            continue
        rows = item.content if isinstance(item.content, Rows) else [item.content]
        fast += len(rows) * isinstance(rows, Rows)
        for offset, sample in enumerate(rows):
            x = struct.pack(f"{len(sample.x)}d", *sample.x)
            found.append((Item(sample, item.name, item.line + offset).place(), x, repr(sample.y), sample.id))
    return found, fast


def random_table(random, model):
    separator, mark = random.choice([",.", ";,", ";.", "\t.", "\t,"])
    names = random.choice([["p", "q", "label"], ["label", "0", "1"], ["key", "p", "label", "q", ""]])

    def cell(name):
        if random.random() < 0.01:
            return random.choice(ODD_CELLS)
        if name == "key" or (name == "label" and model == "classify"):
            return random.choice(["a", "b", ' "c"'[random.random() < 0.9 :], "1", "1.0"])
        number = random.choice([random.randint(-9, 9), random.gauss(0, 1), random.gauss(0, 1e-9)])
        return str(number).replace(".", mark) if name else ""

    odd_lines = ["", separator * (len(names) - 1), separator.join(names), "1"]
    lines = [
        random.choice(odd_lines) if random.random() < 0.01 else separator.join(map(cell, names))
        for _ in range(200)
    ]
    options = {"id": "key" if "key" in names else None, "missing": random.choice([(), (), ("-99", "x")])}
    return "\n".join([separator.join(names), *lines]), options


def test_blocks_read_exactly_as_rows_do(models, tmp_path, monkeypatch):
    random, path, in_blocks = Random(1), tmp_path / "f.csv", 0
    for _ in range(100):
        model, needs_label = random.choice(["classify", "regress"]), random.random() < 0.7
        text, options = random_table(random, model)
        path.write_bytes(text.encode(errors="surrogateescape"))
        monkeypatch.setattr(blocks, "_PIECE_CELLS", 10**9)
        by_rows, none = outcomes(models, path, model, needs_label, **options)
        monkeypatch.setattr(blocks, "_PIECE_CELLS", 20)
        by_blocks, fast = outcomes(models, path, model, needs_label, **options)
        assert none == 0
        assert by_blocks == by_rows
        in_blocks += fast
    assert in_blocks > 100 * 200 / 2


def test_long_stretches_read_exactly_as_rows_do(models, tmp_path, monkeypatch):
    random, path, read_long, stretches = Random(2), tmp_path / "f.csv", blocks.Blocks._read_long, []
    monkeypatch.setattr(
        blocks.Blocks, "_read_long", lambda *a: stretches.append(rows := read_long(*a)) or rows
    )
    monkeypatch.setattr(lines, "_FILL_BYTES", 1)
    monkeypatch.setattr(lines, "_READ_BYTES", 300)
    for _ in range(150):
        model, needs_label = random.choice(["classify", "regress"]), random.random() < 0.7
        text, options = random_table(random, model)
        path.write_bytes(text.encode(errors="surrogateescape"))
        monkeypatch.setattr(blocks, "_PIECE_CELLS", 10**9)
        by_rows, _ = outcomes(models, path, model, needs_label, **options)
        monkeypatch.setattr(blocks, "_PIECE_CELLS", 20)
        monkeypatch.setattr(blocks, "LONG_TEXT", 100)
        assert outcomes(models, path, model, needs_label, **options)[0] == by_rows
    assert sum(map(len, stretches)) > 150 * 200 / 5


@pytest.mark.parametrize(
    ("odd", "kind"), [("1,2,3", int), ("", int), ("1,2, 30000000000", int), ("1,2,x", str), ("1,2,3.5", str)]
)
def test_one_label_deep_in_a_long_file_settles_the_type(tmp_path, odd, kind):
    rows = f"0.{'5' * 90},2,1\n" * 15_000
    (tmp_path / "f.csv").write_text(f"p,q,label\n{rows}{odd}\n{rows}Total,1,2.5\n")
    assert type(next(read(tmp_path / "f.csv", Schema("vector"))).y) is kind


def test_an_odd_line_slows_only_its_neighbours(models, tmp_path):
    rows = "1.5,2,a\n" * 20_000
    (tmp_path / "f.csv").write_text(f"p,q,label\n{rows}\n{rows}")
    found, fast = outcomes(models, tmp_path / "f.csv", "classify", True)
    assert len(found) == 40_000
    assert fast > 36_000


def test_memory_does_not_grow_with_the_file(models, tmp_path):
    def peak(rows):
        (tmp_path / "f.csv").write_text("p,label\n" + f"0.{'5' * 200},a\n" * rows)
        tracemalloc.start()
        reader = FileReader(Schema.of(models.describe("classify"), models), Reading(), needs_label=True)
        assert sum(item.size for item in reader.read([str(tmp_path / "f.csv")])) == rows
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(80_000) < 1.2 * peak(16_000)


@pytest.mark.parametrize("pair", ["1,a\n2,3,4,b", "1,2,null,3,4,a\nb", "1,2,null,a\n3,b"])
def test_a_short_row_is_not_made_up_by_a_long_one(models, tmp_path, monkeypatch, pair):
    monkeypatch.setattr(blocks, "_PIECE_CELLS", 30)
    rows = "1.5,2,a\n" * 24
    (tmp_path / "f.csv").write_text(f"p,q,label\n{rows}{pair}\n{rows}")
    found, fast = outcomes(models, tmp_path / "f.csv", "classify", True)
    assert ["but the header has 3" in str(row) for row in found[23:27]] == [False, True, True, False]
    assert fast >= 40
