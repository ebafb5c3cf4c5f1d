"""`learn` says so when a classifier gets what looks like a target for regression."""

from pathlib import Path

import pytest


def advice(onlearn, label, *options, rows=60):
    Path("t.csv").write_text("a,b,target\n" + "".join(f"{n % 7},{n % 5},{label(n)}\n" for n in range(rows)))
    return onlearn("learn", "m", "t.csv", *options).stderr.count("--task regress")


@pytest.mark.parametrize("form", ["{}.25", "{}", "${}.50"])
@pytest.mark.parametrize(
    ("extractor", "rows", "options"),
    [("record", 60, []), ("vector", 60, ["--shuffle"]), ("vector", 2000, [])],
)
def test_measurements_get_one_note(onlearn, client, form, extractor, rows, options):
    client.create("m", extractor, "widrow_hoff")
    assert advice(onlearn, lambda n: form.format(n % 60), *options, rows=rows) == 1
    assert client.describe("m")["learned"] == rows


@pytest.mark.parametrize(
    ("task", "label", "options"),
    [
        ("regress", str, []),
        ("classify", lambda n: n % 10, []),
        ("classify", "kind {}".format, []),
        ("classify", str, ["--label-type", "text"]),
    ],
)
def test_other_labels_get_none(onlearn, client, task, label, options):
    client.create("m", "vector", "widrow_hoff", task=task)
    assert not advice(onlearn, label, *options)
