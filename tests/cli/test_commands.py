import json
import subprocess
import sys
import tempfile
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

from onlearn.cli.commands.demo_ink import picture
from onlearn.cli.main import main


def test_help_lists_every_command_and_each_has_its_own(onlearn):
    listed = onlearn("--help").stdout
    for name in main.list_commands(None):
        assert f"\n  {name} " in listed
        assert f" {name} [OPTIONS]" in onlearn(name, "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["describe", "other"], 1, "other"),
        (["create", "n", "--extractor", "vectr"], 1, "did you mean 'vector'"),
        (["export", "m", "absent/m.onlearn"], 1, "absent/m.onlearn: No such file"),
        (["feedback", "m", "a", "two"], 1, "labels are integers"),
        (["lern"], 2, "did you mean 'learn'"),
        (["ping", "--connect", "no-scheme"], 2, "ipc://PATH"),
        (["create", "n", "--extractor", "{vector}"], 2, "not JSON"),
        (["configure", "m"], 2, "give an option"),
        (["history", "m", "--since", "yesterday"], 2, "ISO 8601"),
        (["forget", "m", "--yes"], 2, "which samples"),
        (["rollback", "m", "--yes"], 2, "--to or --before"),
        (["feedback", "m", "a"], 2, "--take-back"),
        (["learn", "m", "absent.csv"], 2, "does not exist"),
    ],
)
def test_a_failure_has_its_status_and_a_message_on_standard_error(
    onlearn, taught, arguments, status, message
):
    result = onlearn(*arguments, status=status)
    assert message in result.stderr
    assert result.stdout == ""


def test_an_absent_daemon_gives_status_75(onlearn, onlearn_daemon):
    result = onlearn("ping", "--connect", f"{onlearn_daemon.endpoint}-0", "--wait", "0.2", status=75)
    assert "onlearn serve" in result.stderr


def test_client_commands_import_nothing_heavy(onlearn, taught, tmp_path):
    (tmp_path / "rows.csv").write_text("a,b,label\n1,0,1\n")
    program = """
import sys
from onlearn.cli.main import main
for command in ["ping", "learn m rows.csv", "predict m rows.csv", "models", "rollback m --to 0 -y"]:
    main(command.split(), standalone_mode=False)
print(sorted({"numba", "numpy", "rich", "asyncio"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).endswith("\n[]\n")


def test_ping_and_plugins_describe_the_daemon(onlearn):
    assert onlearn.json("ping")[0]["protocol"] == 1
    assert ("learner", "perceptron") in [
        (plugin["kind"], plugin["name"]) for plugin in onlearn.json("plugins")
    ]
    assert "widrow_hoff" in onlearn("plugins").stdout
    assert "resample" in onlearn("plugins", "vector").stdout


def test_create_takes_settings_and_options_and_may_be_repeated(onlearn):
    create = ["create", "n", "--extractor", '{"name": "vector", "resample": 4}', "--learner", "widrow_hoff"]
    assert "Created" in onlearn(*create, "--seed", "7", "--hold", '{"samples": 9}').stdout
    assert "exists" in onlearn(*create).stdout
    [model] = onlearn.json("describe", "n")
    assert (model["extractor"]["resample"], model["seed"], model["hold"]["samples"]) == (4, 7, 9)


def test_configure_changes_only_what_it_names(onlearn, client, taught):
    onlearn("configure", "m", "--pause", "--losses", '[["keep", 1, 2]]')
    onlearn("configure", "m", "--losses", "null")
    assert (client.describe("m")["paused"], client.describe("m")["losses"]) == (True, None)
    onlearn("configure", "m", "--resume")
    assert client.describe("m")["paused"] is False


def test_models_lists_every_page(onlearn, client, monkeypatch):
    for name in ["b", "a1", "a2", "a3"]:
        client.create(name, "vector", "widrow_hoff")
    monkeypatch.setitem(client.models.__func__.__kwdefaults__, "limit", 2)
    assert [entry["model"] for entry in onlearn.json("models", "--prefix", "a")] == ["a1", "a2", "a3"]
    assert len(onlearn("models").stdout.splitlines()) == 5


def test_held_samples_are_built_listed_labelled_and_discarded(onlearn, client, taught):
    assert onlearn.json("append", "m", "new", "[1, 0]")[0]["pieces"] == 1
    client.predict("m", np.array([0.0, 1.0]), id="other", user="ann")
    assert onlearn.json("held", "m", "--user", "ann")[0]["x"] == [0, 1]
    onlearn("discard", "m", "other", "--user", "ann")
    assert [line.split()[0] for line in onlearn("held", "m").stdout.splitlines()] == ["id", "new"]
    assert "Learned" in onlearn("feedback", "m", "new", "1").stdout
    assert "already" in onlearn("feedback", "m", "new", "1").stdout
    assert "Corrected" in onlearn("feedback", "m", "new", "--", "-3").stdout
    assert dict(map(tuple, client.describe("m")["labels"]))[-3] == 1


def test_a_lesson_can_be_taken_back(onlearn, client):
    client.create("m", "text", "naive_bayes")
    client.learn_many("m", ["one", "two"], ["a", "b"], ids=["p", "q"])
    onlearn("feedback", "m", "q", "--take-back")
    assert client.predict("m", "two")["label"] == "a"


def test_history_selects_pages_and_shows_iso_times(onlearn, client, taught, monkeypatch):
    assert [row["id"] for row in onlearn.json("history", "m", "--label", "2", "--since", "2001-01-01")] == [
        "b",
        "d",
    ]
    assert onlearn.json("history", "m", "--before", "2001-01-01T00:00Z") == []
    monkeypatch.setattr("onlearn.cli.commands.undo._PAGE", 3)
    rows = onlearn.json("history", "m")
    assert [row["id"] for row in rows] == list("abcd")
    table = onlearn("history", "m")
    shown = datetime.fromisoformat(table.stdout.splitlines()[1].split()[1])
    assert shown.timestamp() == pytest.approx(rows[0]["time"], abs=0.002)
    assert f"--after {rows[2]['seq']}" in table.stderr


def test_a_challenger_is_forked_and_promoted(onlearn, client, taught):
    assert onlearn.json("fork", "m", "n", "--learner", "perceptron", "--follow")[0]["learned"] == 4
    onlearn("rename", "m", "n", "--swap")
    onlearn("rename", "n", "old")
    assert onlearn.json("snapshot", "m") == [{"seq": client.describe("m")["seq"]}]
    assert [client.describe(name)["learner"]["name"] for name in ("m", "old")] == [
        "perceptron",
        "widrow_hoff",
    ]


def test_a_model_travels_through_a_file_or_a_pipe(onlearn, client, taught):
    onlearn("export", "m", "m.onlearn")
    assert "4 samples" in onlearn("import", "from-file", "m.onlearn").stdout
    with (
        onlearn.start("export", "m", "-") as export,
        onlearn.start("import", "from-pipe", "-", stdin=export.stdout) as other,
    ):
        assert (other.wait(), export.wait()) == (0, 0)
    assert (
        client.predict("from-file", [1, 0])
        == client.predict("from-pipe", [1, 0])
        == client.predict("m", [1, 0])
    )


def test_names_labels_and_samples_cannot_steer_the_terminal(onlearn, client, tmp_path):
    name, label = "[red]模型\u202e", "\x1b[2J\x9b[bold]\n"
    client.create(name, "text", "naive_bayes")
    client.learn(name, "\x1b]0;title\x07", label)
    client.predict(name, "\x1b[5m", id="[blink]")
    (tmp_path / "x.jsonl").write_text('{"x": "title"}')
    commands = [["describe", name], ["history", name], ["held", name], ["predict", name, "x.jsonl"]]
    for command in commands:
        for shown in (onlearn(*command).stdout, onlearn(*command, "--json").stdout):
            assert r"\u001b[2J\u009b[bold]\n" in shown
            assert not set(shown) & set("\x1b\x9b\x07\u202e")
    assert r"[red]模型\u202e" in onlearn("models").stdout
    assert onlearn.json("predict", name, "x.jsonl")[0]["label"] == label


def test_results_are_utf_8_in_any_locale(onlearn, client, monkeypatch):
    client.create("模型", "vector")
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    with onlearn.start("models") as process:
        assert "模型" in process.stdout.read().decode()


def test_a_command_finds_a_daemon_that_was_started_with_no_flags(onlearn, monkeypatch):
    monkeypatch.delenv("ONLEARN_ENDPOINT")
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        monkeypatch.setenv("HOME", home)
        monkeypatch.setenv("XDG_STATE_HOME", home)
        with onlearn.start("serve") as daemon:
            try:
                assert home in onlearn("ping", "--wait", "120").stdout
            finally:
                daemon.terminate()
                daemon.communicate()


def test_the_demo_learns_survives_its_crash_and_forgets(onlearn):
    result = onlearn("demo", "--json")
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert "generated" in result.stderr

    def all_of(field):
        return [line[field] for line in lines if field in line]

    assert all_of("accuracy")[0] < 0.9 < all_of("accuracy")[-1]
    usual, shaking = all_of("flagged")
    assert usual <= 5 and shaking >= 95 and all_of("why") == ["vibration"]
    assert all_of("user") == ["ann", "ann", "bob", "ann", "ann"]
    assert all_of("label") == [f"meet Zo{e} at ten" for e in "eëeëe"]
    assert (all_of("learned"), all_of("same")) == ([1000, 1000, 2], [100, 100, 10])


def test_the_demo_draws_its_ink():
    rows = picture([[[0, 0], [0, 7]], [[151, 7]]]).splitlines()
    assert [row.strip().replace("⠀", "") for row in rows] == ["⡇", "⡇⢀"]


def test_forget_fails_until_a_rebuild_has_finished_the_erasure(onlearn, client):
    client.create("m", "text")
    client.learn_many("m", ["my secret", "more"], ["private", "a"], user="ann")
    client.learn("m", "hello", "a")
    client.configure("m", history={"samples": 1})
    unfinished = onlearn("forget", "m", "--user", "ann", "--yes", status=3).stderr
    assert "of them remains" in unfinished and "--rebuild" in unfinished and "2 samples" in unfinished
    assert (
        "would give up the 2 samples"
        in onlearn("forget", "m", "--user", "ann", "--rebuild", "--dry-run").stdout
    )
    assert "Nothing of them remains" in onlearn("forget", "m", "--user", "ann", "--rebuild", "--yes").stdout
    assert client.describe("m")["labels"] == [["a", 1]]


def test_the_same_file_again_is_duplicates_and_another_months_ids_stop_at_their_row(onlearn, client):
    client.create("m", "record")
    Path("january.csv").write_text("n,amount,label\n1,5,a\n2,6,b\n")
    Path("february.csv").write_text("n,amount,label\n3,5,a\n1,900,b\n")
    onlearn("learn", "m", "january.csv", "--id", "n")
    assert "2 duplicates" in onlearn("learn", "m", "january.csv", "--id", "n").stdout
    refusal = onlearn("learn", "m", "february.csv", "--id", "n", status=1).stderr
    assert "line 3" in refusal and "another sample" in refusal
    assert client.describe("m")["labels"] == [["a", 2], ["b", 1]]
