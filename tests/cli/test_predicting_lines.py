import pytest

from onlearn.cli.samples import prediction_line


@pytest.mark.parametrize("option", ["--pattern", "--before"])
def test_the_options_for_lines_reach_the_daemon(onlearn, taught, tmp_path, option):
    (tmp_path / "rows.csv").write_text("a,b\n1,0\n")
    assert "for a model that transcribes" in onlearn("predict", "m", "rows.csv", option, "a", status=1).stderr


def test_a_plain_line_leaves_out_the_segments():
    assert prediction_line({"label": "hi", "segments": [{"text": "hi"}]}) == "hi"
