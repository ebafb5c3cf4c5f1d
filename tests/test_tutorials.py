"""The tutorials run as they stand, and print what they show."""

import re
import shutil

import pytest

from tests.support.daemons import ROOT
from tests.support.guides import transcript

FRACTION = r"(-?\d+\.\d+)"


def agrees(shown, printed):
    """`...` stands for any text, and a fraction may be a tenth off, as on another processor."""
    parts = re.split(FRACTION, " ".join(shown.split()))
    pattern = FRACTION.join(re.sub(r"(\\ )?(\\\.){3}(\\ )?", ".*?", re.escape(part)) for part in parts[::2])
    found = re.fullmatch(pattern, " ".join(printed.split()))
    figures = pytest.approx(list(map(float, parts[1::2])), rel=0.1)
    return found is not None and list(map(float, found.groups())) == figures


def test_output_may_differ_only_at_dots_and_a_little_in_fractions():
    assert agrees("spam 16.7/5.0\n...\nseq  12", "spam 16.1/5.0\nmore\nseq 12\n")
    for printed in "ham 16.7 of 12", "spam -16.7 of 12", "spam 16.7 of 13", "spam 16.7 of 12 and more":
        assert not agrees("spam 16.7 of 12", printed)


@pytest.mark.parametrize("name", sorted(page.stem for page in (ROOT / "docs/tutorials").glob("*.md")))
def test_a_tutorial_prints_what_it_shows_and_leaves_nothing(name, tmp_path, monkeypatch):
    if name == "mail" and not shutil.which("spamc"):
        pytest.skip("spamc is not installed")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    steps = transcript(f"tutorials/{name}.md", tmp_path)
    assert len(steps) > 5
    for shown, printed in steps:
        assert agrees(shown, printed), f"The page shows:\n{shown}\nbut the commands print:\n{printed}"
    assert list(tmp_path.iterdir()) == []
