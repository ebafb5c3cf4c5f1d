def test_a_name_that_promises_another_format_is_refused(onlearn, taught, tmp_path):
    (tmp_path / "rows.csv").write_text("a,b\n1,0\n")
    assert "plain CSV" in onlearn("predict", "m", "rows.csv", "--output", "s.XLSX", status=2).stderr
    assert not (tmp_path / "s.XLSX").exists()


def test_a_reason_cannot_start_a_formula(onlearn, client, tmp_path):
    client.create("m", "record", "naive_bayes")
    client.learn_many("m", [{"note": "a;=1+1"}, {"note": "b"}], ["x", "y"])
    (tmp_path / "rows.jsonl").write_text('{"note": "a;=1+1"}\n')
    written = onlearn("predict", "m", "rows.jsonl", "--explain", "--output", "-").stdout
    assert "1+1" in written and ";=" not in written
