"""What a writer's token may do. test_example.py tries every operation and field against another's data."""

import asyncio
import json
import re
import time

import aiohttp
import pytest
from click.testing import CliRunner

from onlearn import Client, writer_token
from onlearn.cli.main import main
from onlearn.client.tokens import read_token
from onlearn.gateways.console.allowance import Allowance, Effort
from onlearn.gateways.console.writer_rights import RIGHTS
from onlearn.protocol.errors import Busy, Invalid
from onlearn.testing import Daemon
from tests.gateways.console.browsing import CIRCLE, ZIGZAG, scaled
from tests.gateways.console.running import SECRET, TOKEN, Console
from tests.gateways.console.test_relay import converse
from tests.gateways.console.writing import Writer, bad_tokens, claims_of
from tests.support.daemons import ROOT, eventually

O, W = scaled(CIRCLE), scaled(ZIGZAG)  # noqa: E741
FORBIDDEN = (403, "forbidden")


@pytest.fixture
def ann(console, client):
    client.create("m", "ink")
    client.learn("m", O, "o", id="shared")
    return Writer(console)


def offering(token):
    return {"protocols": ["onlearn", f"bearer.{token}"]}


def test_a_writer_teaches_lists_takes_back_and_erases_their_own(ann, console, client):
    ann("learn", x=W, y="★", id="1")
    ann("append", id="2", x=O, at=0)
    assert ann("predict", x=W)["label"] == "★"
    assert Writer(console)("predict", x=W)["label"] == "o"
    assert [(each["user"], each["y"]) for each in ann("history")["samples"]] == [(ann.user, "★")]
    assert [each["id"] for each in ann("held")["samples"]] == ["2"]
    ann("feedback", id="1", y=None)
    assert ann("predict", x=W)["label"] == "o"
    assert ann("forget") == {"forgotten": 1, "held": 1, "complete": True}
    assert [each["id"] for each in client.history("m")["samples"]] == ["shared"]


@pytest.mark.parametrize("learner", [{"name": "nearest_hull", "share": True}, "perceptron"])
def test_a_model_whose_lessons_are_for_everyone_is_asked_but_not_taught(ann, client, learner):
    ann("learn", x=W, y="w")
    client.create("next", "ink", learner)
    client.learn("next", O, "o")
    client.rename("next", "m", swap=True)
    assert ann("predict", x=W, id="1")["label"] == "o"
    for op, fields in {
        "learn": {"x": W, "y": "w"},
        "learn_many": {"xs": [W], "ys": ["w"]},
        "feedback": {"id": "1", "y": "w"},
        "feedback_many": {"ids": ["1"], "ys": ["w"]},
        "observe": {"x": W},
        "predict": {"x": W, "id": "1", "default": "w"},
    }.items():
        assert ann.send(op, **fields).refusal == FORBIDDEN
    assert client.describe("m")["learned"] == 1


def test_other_models_look_alike_whether_or_not_they_exist(ann, client):
    client.create("other", "ink")
    answers = [ann.send("predict", model=name, x=O) for name in ("other", "absent", None, ["m"])]
    assert {(each.refusal, each.body) for each in answers} == {(FORBIDDEN, answers[0].body)}


def test_a_token_opens_neither_the_pages_own_addresses_nor_the_metrics(ann, console):
    offered = {"Authorization": f"Bearer {ann.token}"}
    wanted = {"model": "m", "after": 0, "until": 9, "count": 9}
    assert console.post("/page/lessons", wanted, **offered).status == 401
    assert console.send("GET", "/metrics", **offered).status == 401


def test_one_writers_once_does_not_swallow_anothers_lesson(ann, console):
    lesson = {"x": W, "y": "w", "once": ["page", 1]}
    assert ["duplicate" in each("learn", **lesson) for each in (ann, Writer(console), ann)] == [
        False,
        False,
        True,
    ]


def test_a_writer_cannot_push_out_what_others_hold(ann, console, client):
    client.configure("m", hold={"samples": 40})
    ann("append", id="mine", x=O)
    bob = Writer(console)
    assert [bob.send("append", id=str(n), x=O).status for n in range(45)] == [200] * 32 + [413] * 13
    assert bob("append", id="0", x=W)["pieces"] == 2
    assert len(ann("held")["samples"]) == 1


def test_a_writer_sets_nothing_that_all_share(console, client):
    client.create("m", "ink")
    bob = Writer(console)
    assert bob.send("learn", x=O, y=7).refusal == (400, "invalid")
    assert bob.send("learn", x=O, y="o" * 257).refusal == (413, "too_large")
    assert bob.send("learn_many", xs=[O] * 101, ys=["o"] * 101).refusal == (413, "too_large")
    refused = bob.send("predict", x="x" * (1 << 20))
    assert refused.refusal == (413, "too_large") and "1,048,576" in refused.json["error"]["message"]
    assert client.describe("m")["learned"] == 0


def test_the_rate_limit_is_the_users_and_nobody_elses(ann, console):
    bob = Writer(console, rate=0.01)
    assert [bob.send("learn_many", xs=[W] * n, ys=["w"] * n).status for n in (2, 1)] == [200, 429]
    bob.token = writer_token(bob.user, "m", secret=SECRET, rate=0.01, seconds=60)
    refused = eventually(lambda: (answer := bob.send("predict", x=W)).status != 200 and answer)
    assert refused.refusal == (429, "busy") and int(refused.headers["Retry-After"]) >= 1
    assert ann("learn", x=W, y="w")["seq"] == 4


def test_an_allowance_has_a_burst_then_a_pace_and_a_debt_for_what_is_large():
    now = [0.0]
    allowance = Allowance(lambda: now[0])
    for _ in range(200):
        allowance.spend(Effort.LESSONS, 1, 1)
    for cost, wait in ((1, 0.5), (300, 100), (1, 50.5)):
        with pytest.raises(Busy) as refused:
            allowance.spend(Effort.LESSONS, cost, 1)
        assert refused.value.details["retry_after"] == pytest.approx(wait, abs=0.002)
        allowance.spend(Effort.REQUESTS, 1, 1)
        now[0] += wait
        allowance.spend(Effort.LESSONS, cost, 1)


def test_a_websocket_keeps_order_and_the_same_rights(ann, console):
    requests = [
        {"op": "append", "id": "1", "x": W},
        {"op": "feedback", "id": "1", "y": "★"},
        {"op": "predict", "x": W, "id": "1"},
        {"op": "predict", "x": W, "user": "bob"},
        {"op": "drop"},
    ]
    sent = [{**each, "model": "m", "ref": ref} for ref, each in enumerate(requests)]
    replies = sorted(converse(console, sent, **offering(ann.token))[1], key=lambda reply: reply["ref"])
    assert [each.get("label") or each["error"]["code"] for each in replies] == [
        "o",
        "o",
        "★",
        *["forbidden"] * 2,
    ]


def test_a_token_expires_on_an_open_websocket(ann, console):
    token = writer_token(ann.user, "m", secret=SECRET, seconds=3)

    async def run():
        async with (
            aiohttp.ClientSession() as session,
            session.ws_connect(f"{console.url}v1/ws", **offering(token)) as socket,
        ):
            await asyncio.sleep(claims_of(token)["exp"] - time.time() + 0.01)
            await socket.send_json({"op": "predict", "model": "m", "x": O, "ref": 7})
            return await socket.receive_json(timeout=60)

    reply = asyncio.run(run())
    assert (reply["ref"], reply["error"]["code"], reply["error"]["expired"]) == (7, "forbidden", True)


def test_no_bad_token_is_let_in_by_either_door(ann, console):
    for name, token in bad_tokens(ann.token, "bob").items():
        refused = console.post("/v1/history", {"model": "m"}, Authorization=f"Bearer {token}")
        assert refused.refusal == (401, "forbidden"), name
        with pytest.raises(aiohttp.WSServerHandshakeError, match="401"):
            converse(console, [], **offering(token))
    for token in ("é.é.é", "..", "W10.W10.W10"):
        assert console.post("/v1/ping", Authorization=f"Bearer {token}").status == 401


def test_a_public_consoles_shared_token_reaches_no_users_ink(tmp_path):
    key, keys = str(tmp_path / "pad.key"), str(tmp_path / "keys")
    CliRunner().invoke(main, ["keys", "make", "pad", "--role", "predict", "--keys", keys, "--out", key])
    with (
        Daemon(tmp_path / "data", ["--keys", keys]) as daemon,
        Client(daemon.endpoint) as client,
        Console(daemon.endpoint, "--key", key, "--wait", "0.5") as console,
    ):
        ann = Writer(console)
        client.create("m", "ink")
        client.learn("m", O, "o")
        client.learn("m", W, "★", user=ann.user)
        assert ann("append", id="1", x=W)["label"] == "★"
        for op, fields in (
            ("predict", {"x": W, "explain": True, "user": ann.user}),
            ("predict_many", {"xs": [W], "user": ann.user}),
            ("append", {"id": "1", "at": 0, "user": ann.user}),
            ("discard", {"id": "1", "user": ann.user}),
            ("discard", {"id": "1"}),
        ):
            refused = console.post(f"/v1/{op}", {"model": "m", **fields})
            assert refused.refusal == FORBIDDEN and "onlearn token" in refused.json["error"]["message"]
            (reply,) = converse(console, [{"op": op, "model": "m", **fields}], **offering(TOKEN))[1]
            assert reply["error"]["code"] == "forbidden"
        assert console.post("/v1/predict", {"model": "m", "x": W, "user": None}).json["label"] == "o"
        assert client.describe("m")["held"] == 1

        daemon.kill()
        away = ann.send("predict", x=W)
        assert away.refusal == (503, "unreachable") and b"ipc" not in away.body


def test_without_a_secret_there_are_no_writers(onlearn_daemon):
    with Console(onlearn_daemon.endpoint, env={"ONLEARN_WRITER_SECRET": ""}) as console:
        refused = Writer(console).send("predict", x=O)
    assert refused.status == 401 and "ONLEARN_WRITER_SECRET" in refused.json["error"]["message"]


def test_the_command_signs_a_token(ann):
    arguments = ["token", "zoë", "m", "n", "--seconds", "60", "--json"]
    result = CliRunner().invoke(main, arguments, env={"ONLEARN_WRITER_SECRET": f"{SECRET}\n"})
    ann.token = json.loads(result.stdout)["token"]
    ann("learn", x=W, y="w")
    assert ann("history")["samples"][0]["user"] == "zoë"
    assert claims_of(ann.token)["exp"] <= time.time() + 60


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"secret": ""}, "set ONLEARN_WRITER_SECRET"),
        ({"secret": "short"}, "openssl rand"),
        ({"user": ""}, "the user"),
        ({"user": None}, "the user"),
        ({"models": []}, "models"),
        ({"seconds": 10**6}, "86,400"),
        ({"rate": 0}, "rate"),
    ],
)
def test_a_token_that_would_not_work_is_not_signed(changes, cause):
    with pytest.raises(Invalid, match=cause):
        writer_token(**{"user": "ann", "models": "m", "secret": SECRET, **changes})


@pytest.mark.parametrize(("secret", "cure"), [("short", "openssl rand"), (SECRET, "a secret of its own")])
def test_a_console_refuses_a_weak_secret(secret, cure):
    result = CliRunner().invoke(
        main, ["console"], env={"ONLEARN_WRITER_SECRET": secret, "ONLEARN_CONSOLE_TOKEN": SECRET}
    )
    assert result.exit_code == 2 and cure in result.stderr


def test_the_guide_signs_a_token_and_lists_all_that_it_may_send(monkeypatch):
    guide, names = (ROOT / "docs/tokens.md").read_text(), {}
    monkeypatch.setenv("ONLEARN_WRITER_SECRET", SECRET)
    exec(re.findall(r"```python\n(.*?)```", guide, re.S)[0], names)
    assert read_token(names["token"], SECRET).sub == "u17"
    listed = re.findall(r"`(\w+)`", guide[guide.index("## What it may do") : guide.index("All else is")])
    assert {*listed, "op"} == {*RIGHTS, *(field for right in RIGHTS.values() for field in right.fields)}
