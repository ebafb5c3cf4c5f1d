"""A model of lines keeps the daemon's promises."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from onlearn import Client, Pen, errors
from onlearn.datasets.alphabet import starter
from onlearn.engine.model.error_rates import guess_from
from onlearn.engine.model.metrics import GUESS, OUTCOME
from onlearn.engine.model.tasks.transcription import Transcription
from onlearn.protocol.texts import TextErrors
from onlearn.testing import Daemon
from onlearn_plugins.lines.training import Trainer
from tests.plugins.lines.writing import written
from tests.support.daemons import asker, eventually
from tests.support.rig import export, files_holding, import_

TEXTS = ["good morning", "see you at ten", "many thanks"]
LINES = [written(text, hand) for hand, text in enumerate(TEXTS)]
PROBE = written("a quiet zebra", 4)


def begin(ask, model="m"):
    ask("create", model, extractor="ink_line")
    ask("learn", model, x=starter().x, y=starter().y, id=starter().id)


def knowledge(ask, model):
    described = ask("describe", model)
    return ask("predict", model, x=PROBE), described["learned"], described["metrics"]


@pytest.fixture
def client(onlearn_client):
    begin(asker(onlearn_client))
    return onlearn_client


def test_a_new_model_reads_nothing_and_then_scores_its_readings(onlearn_client):
    onlearn_client.create("new", "ink_line")
    assert onlearn_client.learn("new", LINES[0], TEXTS[0])["label"] is None
    described = onlearn_client.describe("new")
    assert (described["task"], described["learner"]["name"]) == ("transcribe", "ctc")
    assert described["metrics"] == {"scored": 1, "cer": 1, "wer": 1, "recent_cer": 1, "recent_wer": 1}


def test_a_late_label_is_scored_against_the_reading_that_was_served(client):
    served = client.predict("m", LINES[0], id="a", among=["Good  mourning"])
    assert served["label"] == client.held("m")["samples"][0]["label"] == "Good  mourning"
    client.feedback("m", "a", "good morning")
    metrics = client.describe("m")["metrics"]
    assert (metrics["scored"], metrics["cer"], metrics["wer"]) == (1, 2 / 12, 1)
    assert client.learn("m", LINES[0], " good\tmorning ", id="a")["duplicate"]
    assert client.feedback("m", "a", "Good morning")["corrected"]
    assert [each["y"] for each in client.history("m", ids=["a"])["samples"]] == [
        "good morning",
        "Good morning",
    ]


def test_a_pen_and_append_read_while_the_ink_grows(client):
    with Pen(client, "m", user="ann", pattern="[a-z ]+") as pen:
        for at, stroke in enumerate(LINES[0]):
            appended = client.append("m", "line", [stroke], at=at)
            for point in stroke:
                pen.move(*point)
            pen.lift()
        assert appended["label"] == pen.guess()["label"] == pen.accept(TEXTS[0])["label"] == TEXTS[0]


@pytest.mark.parametrize(
    ("request_", "error", "cause"),
    [
        ({"y": " \n"}, errors.Invalid, "empty"),
        ({"y": 7}, errors.Invalid, "must be text"),
        ({"y": "a\0b"}, errors.Invalid, "control character"),
        ({"y": "word " * 40}, errors.Invalid, "has room for"),
        ({"pattern": "(a"}, errors.Invalid, "not a regular expression"),
        ({"pattern": "a{9999}"}, errors.Invalid, "too large"),
        ({"among": [1]}, errors.Invalid, "list of one or more texts"),
        ({"x": [[[at, 0]] for at in range(2001)]}, errors.TooLarge, "2,001 strokes"),
        ({"x": [[[at / 100, at % 2] for at in range(9000)]]}, errors.TooLarge, "more ink than"),
        ({"x": {"starter": b"junk"}}, errors.Invalid, "no starter"),
        ({"x": starter().x, "user": "ann"}, errors.Invalid, "for everybody"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_lesson_is_refused_with_its_cause(client, request_, error, cause):
    with pytest.raises(error, match=cause):
        client.learn("m", **{"x": LINES[0], "y": TEXTS[0], **request_})
    assert client.describe("m")["seq"] == 1


def test_lines_and_other_tasks_do_not_mix(onlearn_client):
    for extractor, learner, task in [
        ("ink_line", "auto", None),
        ("ink_line", "knn", "classify"),
        ("ink", "ctc", None),
        ("ink", "ctc", "transcribe"),
        ("ink_line", "svm", "classify"),
    ]:
        with pytest.raises(errors.Invalid):
            onlearn_client.create("m", extractor, learner, task=task)
    onlearn_client.create("m", "ink")
    with pytest.raises(errors.Unsupported, match="transcribes"):
        onlearn_client.predict("m", PROBE, pattern="a")


def test_a_kill_a_copy_a_follower_and_an_undo_give_the_same_model(tmp_path):
    with Daemon(tmp_path / "data") as daemon, Client(daemon.endpoint) as client:
        begin(ask := asker(client))
        begin(ask, "twin")
        client.fork("m", "follower", follow=True)
        for model in ("m", "twin"):
            client.learn(model, LINES[0], TEXTS[0], id="a")
        before, seq = knowledge(ask, "m"), client.describe("m")["seq"]
        client.learn("m", LINES[1], "zugzwang", id="wrong")
        for model in ("m", "twin"):
            client.learn(model, LINES[2], "many tanks", id="c")
            client.fit(model)
            client.feedback(model, "c", TEXTS[2])
        taught = knowledge(ask, "m")
        assert len({str(each) for each in (before, taught, knowledge(ask, "twin"))}) == 3
        daemon.kill()
        daemon.start()
        import_(ask, "copy", export(ask, "m"))
        assert knowledge(ask, "m") == knowledge(ask, "copy") == knowledge(ask, "follower") == taught
        client.forget("m", ids=["wrong"])
        assert knowledge(ask, "m") == knowledge(ask, "follower") == knowledge(ask, "twin")
        client.drop("copy")
        client.rollback("m", to=seq)
        assert knowledge(ask, "m") == before
        client.rollback("m", to=0)
        assert client.predict("m", PROBE)["label"] is None


def test_a_late_starter_reaches_the_users_who_are_not_in_memory(rig):
    for model in ("m", "twin"):
        rig("create", model, extractor="ink_line")
        rig("learn", model, x=written("wow"), y="ŵôŵ", user="ann")
        if model == "m":
            rig.restart(crash=False)
        rig("learn", model, x=starter().x, y=starter().y)
    rig.restart(crash=False)
    answer, twins = (rig("predict", model, x=written("wow"), user="ann") for model in ("m", "twin"))
    assert answer["label"] == "ŵôŵ" and answer == twins


def test_a_user_is_forgotten_exactly_and_without_training(rig, monkeypatch):
    for model in ("m", "twin"):
        begin(rig, model)
        if model == "m":
            rig("learn", model, x=LINES[0], y="Ψ zugzwang", user="ann", id="a")
        rig("learn", model, x=LINES[1], y="see you at two", id="b")
        rig("learn", model, x=LINES[2], y=TEXTS[2], user="bob")
        rig("feedback", model, id="b", y=TEXTS[1])
    rig("snapshot", "m")
    assert rig("predict", "m", x=PROBE, user="ann") != rig("predict", "m", x=PROBE)
    assert files_holding(rig.folder, "zugzwang")
    rig("snapshot", "twin")
    with monkeypatch.context() as patched:
        patched.delattr(Trainer, "descend")
        assert rig("forget", "m", user="ann")["complete"]
    assert not files_holding(rig.folder, "zugzwang")
    rig.restart()
    for user in ("ann", "bob"):
        assert rig("predict", "m", x=PROBE, user=user) == rig("predict", "twin", x=PROBE, user=user)
    assert knowledge(rig, "m") == knowledge(rig, "twin")
    assert rig("learn", "m", x=LINES[1], y=TEXTS[1], id="b")["duplicate"]


def test_a_users_latest_line_is_taken_back_exactly_also_after_a_restart(rig):
    begin(rig)
    rig("learn", "m", x=LINES[0], y=TEXTS[0], user="ann")
    before = rig("predict", "m", x=PROBE, user="ann")
    rig("learn", "m", x=PROBE, y="Ψ zugzwang", user="ann", id="wrong")
    assert rig("predict", "m", x=PROBE, user="ann") != before
    rig.restart(crash=False)
    assert rig("feedback", "m", id="wrong", y=None, user="ann")["corrected"]
    assert rig("predict", "m", x=PROBE, user="ann") == before
    rig.restart()
    assert rig("predict", "m", x=PROBE, user="ann") == before
    assert rig("describe", "m", user="ann")["own"]["learned"] == 1
    rig("learn", "m", x=PROBE, y="a quiet zebra", user="ann", id="wrong")
    assert rig("describe", "m", user="ann")["own"]["learned"] == 2
    rig("learn", "m", x=LINES[1], y=TEXTS[1], id="shared")
    with pytest.raises(errors.Unsupported, match="use `forget`"):
        rig("feedback", "m", id="shared", y=None)


@pytest.mark.parametrize("since", ["another line", "a correction"])
def test_an_earlier_line_is_taken_back_and_the_users_other_lessons_stay(rig, since):
    begin(rig)
    wow, yes = written("wow"), written("yes")
    rig("learn", "m", x=wow, y="ŵôŵ", user="ann")
    rig("learn", "m", x=yes, y="ÿéš", user="ann", id="wrong")
    assert rig("predict", "m", x=yes, user="ann")["label"] == "ÿéš"
    if since == "another line":
        rig("learn", "m", x=LINES[0], y=TEXTS[0], user="ann")
    else:
        rig("feedback", "m", id="wrong", y="ÿéś", user="ann")
    rig("feedback_many", "m", ids=["wrong"], ys=[None], user="ann")
    assert rig("predict_many", "m", xs=[wow, yes], user="ann")["labels"] == ["ŵôŵ", "yes"]


@pytest.mark.parametrize("operation", ["learn_many", "fit"])
def test_predictions_go_on_while_it_trains(client, onlearn_daemon, operation):
    lessons = {"xs": LINES * 8, "ys": TEXTS * 8, "ids": list(map(str, range(24)))}
    if operation == "fit":
        client.learn_many("m", **lessons)
    seq, answers = client.describe("m")["seq"], 0
    with Client(onlearn_daemon.endpoint) as teacher, ThreadPoolExecutor() as pool:
        training = pool.submit(
            teacher.request, operation, model="m", **({} if operation == "fit" else lessons)
        )
        while not training.done():
            assert client.predict("m", LINES[0], id="0")["label"] == TEXTS[0]
            answers += 1
        assert training.result()["seq"] > seq
    assert answers > 24 and client.describe("m")["held"] == 0


def test_a_stop_does_not_wait_for_a_long_batch(tmp_path):
    with (
        Daemon(tmp_path / "data") as daemon,
        Client(daemon.endpoint, wait=1) as client,
        ThreadPoolExecutor() as pool,
    ):
        begin(asker(client))
        # A stop would have to wait for kernels that are being compiled.
        client.learn("m", LINES[0], TEXTS[0], user="ann")
        teaching = pool.submit(client.learn_many, "m", LINES[:1] * 200, TEXTS[:1] * 200, user="ann")
        eventually(lambda: client.describe("m")["learned"] > 2)
        assert daemon.stop() == 0
        assert isinstance(teaching.exception(), errors.Busy | errors.Unreachable)
        daemon.start()
        assert client.describe("m")["learned"] == 2


def test_the_alarm_goes_by_the_share_of_wrong_characters():
    task, wrong = Transcription(), np.random.default_rng(0).poisson([2] * 2000 + [15] * 60)
    outcomes, seqs = np.full((len(wrong), OUTCOME), np.nan), np.arange(1, len(wrong) + 1)
    outcomes[:, GUESS] = [guess_from(TextErrors(each, 30, 1, 5)) for each in wrong.tolist()]
    task.metrics.record(None, None, seqs, outcomes)
    task.watch.observe(None, None, seqs, outcomes)
    drift = task.watch.findings.errors
    assert 1990 < drift.start <= 2002 and drift.before == pytest.approx(2 / 30, abs=0.01)
