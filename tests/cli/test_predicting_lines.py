import io

import pytest

from onlearn.cli.samples import prediction_line
from onlearn.cli.scores import ScoreSheet


@pytest.mark.parametrize("option", ["--pattern", "--before"])
def test_the_options_for_lines_reach_the_daemon(onlearn, taught, tmp_path, option):
    (tmp_path / "rows.csv").write_text("a,b\n1,0\n")
    assert "for a model that transcribes" in onlearn("predict", "m", "rows.csv", option, "a", status=1).stderr


def test_a_plain_line_leaves_out_the_segments():
    assert prediction_line({"label": "hi", "segments": [{"text": "hi"}]}) == "hi"


def test_a_sheet_of_readings_has_their_probabilities():
    sheet = ScoreSheet(file := io.StringIO(), {"task": "transcribe", "labels": [], "losses": None}, {}, "id")
    sheet.write(sheet.header)
    sheet.add("a", {"label": "hi", "scores": [["hi", 0.75], ["ho", 0.1]]})
    sheet.add("b", {"label": None, "scores": []})
    assert file.getvalue() == "id,label,probability\na,hi,0.75\nb,,\n"
