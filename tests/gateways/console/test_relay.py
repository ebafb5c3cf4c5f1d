"""The protocol as JSON, over HTTP and a WebSocket."""

import asyncio
import base64
import math
import os
import re
import struct
import subprocess

import aiohttp
import pytest

from onlearn.gateways.console.replies import STATUSES
from onlearn.protocol.errors import OnlearnError
from tests.gateways.console.running import TOKEN
from tests.support.daemons import ROOT

GUIDE = (ROOT / "docs/http.md").read_text()


def converse(console, messages, **options):
    async def run():
        async with (
            aiohttp.ClientSession() as session,
            session.ws_connect(f"{console.url}v1/ws", **options) as socket,
        ):
            for message in messages:
                await (socket.send_str(message) if isinstance(message, str) else socket.send_json(message))
            return socket.protocol, [await socket.receive_json(timeout=120) for _ in messages]

    return asyncio.run(run())


def test_the_guides_example_runs(console):
    (script,) = re.findall(r"```sh\n(ask.*?)```", GUIDE, re.S)
    script = script.replace("127.0.0.1:8750", console.address)
    env = {**os.environ, "ONLEARN_CONSOLE_TOKEN": TOKEN, "no_proxy": "127.0.0.1"}
    done = subprocess.run(["sh", "-e", "-c", script], env=env, capture_output=True, text=True)
    assert '"label": "de"' in done.stdout.splitlines()[-1], done.stderr


def test_every_error_code_has_the_status_that_the_guide_gives():
    rows = re.findall(r"^\| (\d{3}) \| (.*)", GUIDE, re.M)
    listed = {code: int(status) for status, codes in rows for code in re.findall(r"`(\w+)`", codes)}
    assert listed.items() >= STATUSES.items()
    assert STATUSES.keys() >= {kind.code for kind in OnlearnError.__subclasses__()}


def test_bytes_travel_as_base64_both_ways(console, client):
    raw = b"Subject: caf\xe9\r\n\r\n" + bytes(range(128, 256))
    client.create("m", "mail", "naive_bayes")
    # In lines, as the `base64` program writes it.
    x = {"base64": base64.encodebytes(raw).decode()}
    assert console.post("/v1/learn", {"model": "m", "x": x, "y": "spam"}).json["seq"] == 1
    assert client.history("m")["samples"][0]["x"] == raw
    (sample,) = console.post("/v1/history", {"model": "m"}).json["samples"]
    assert base64.b64decode(sample["x"]["base64"]) == raw


def test_packed_arrays_go_in_and_a_missing_value_comes_out_as_null(console, client):
    client.create("m", "vector", "widrow_hoff")
    data = base64.b64encode(struct.pack("<4d", 1, math.nan, 3, 4)).decode()
    xs = {"dtype": "float64", "shape": [2, 2], "data": {"base64": data}}
    assert console.post("/v1/learn_many", {"model": "m", "xs": xs, "ys": [1, 2]}).status == 200
    samples = console.post("/v1/history", {"model": "m"}).json["samples"]
    assert [sample["x"] for sample in samples] == [[1, None], [3, 4]]


def test_a_change_with_once_is_applied_once(console, client):
    client.create("m", "text", "naive_bayes")
    lesson = {"model": "m", "x": "hi", "y": "a", "once": [os.urandom(8).hex(), 1], "ref": "r"}
    assert console.post("/v1/learn", lesson).json["seq"] == 1
    assert console.post("/v1/learn", lesson).json == {"ok": True, "duplicate": True, "ref": "r"}


def test_a_refusal_keeps_its_details_and_its_ref(console, client):
    client.create("m", "vector", "widrow_hoff")
    answer = console.post("/v1/learn_many", {"model": "m", "xs": [[1], "x"], "ys": [1, 2], "ref": 7})
    assert (*answer.refusal, answer.json["error"]["index"], answer.json["ref"]) == (400, "invalid", 1, 7)
    assert console.post("/v1/describe", {"model": "n"}).refusal == (404, "unknown_model")
    assert console.post("/v1/lern").refusal == (404, "unknown_op")


@pytest.mark.parametrize("body", [None, b"{}", b"\xef\xbb\xbf{ }\r\n", b'{"op": "ping"}'])
def test_an_empty_request_may_be_written_in_any_way(console, body):
    assert console.post("/v1/ping", body).json["protocol"] == 1


@pytest.mark.parametrize(
    ("body", "code", "cause"),
    [
        (b"{'secret': 1}", "invalid", "line 1, column 2"),
        (b'["secret"]', "invalid", "JSON object"),
        (b'{"x": "secret\xff"}', "invalid", "UTF-8"),
        (b'{"x": "secret\\ud800"}', "invalid", "cannot be sent"),
        (b'{"x": {"base64": "secret!"}}', "invalid", "base64"),
        (b'{"x": {"base64": 1}}', "invalid", "base64"),
        (b'{"base64": "AA=="}', "invalid", "JSON object"),
        (b'{"x": %s}' % (b"9" * 30), "invalid", "64 bits"),
        (b'{"x": %s}' % (b"9" * 9000), "invalid", "64 bits"),
        (b'{"op": "drop"}', "invalid", "differs"),
        (b'{"self": 1}', "invalid", "`self`"),
        (b'{"\\ud800": 1}', "invalid", ""),
        (b'{"once": 5}', "invalid", "once"),
        (b'{"ref": []}', "invalid", "ref"),
        (b'{"colour": 1}', "invalid", "colour"),
        (b"[" * 100_000, "too_large", "nested"),
        (b'{"x": [%s]}' % (b"[]," * 1_000_000), "too_large", "250,000 values"),
        (b'"' + b'\\"' * 500_000, "invalid", "not JSON"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_malformed_request_is_told_the_cause(console, body, code, cause):
    error = console.post("/v1/ping", body).json["error"]
    assert error["code"] == code
    assert cause in error["message"]
    assert "secret" not in error["message"]


def test_punctuation_in_a_text_is_not_counted_as_values(console, client):
    client.create("m", "text", "naive_bayes")
    assert console.post("/v1/predict", {"model": "m", "x": '\\",[{:' * 300_000}).status == 200


def test_a_websocket_keeps_the_order_of_many_requests(console, client):
    client.create("m", "text", "naive_bayes")
    lessons = [{"op": "learn", "model": "m", "x": "hi", "y": "a", "ref": n} for n in range(1, 401)]
    protocol, replies = converse(console, lessons, protocols=[f"bearer.{TOKEN}", "onlearn"])
    assert protocol == "onlearn"
    assert sorted((reply["ref"], reply["seq"]) for reply in replies) == [(n, n) for n in range(1, 401)]


def test_a_websocket_outlasts_bad_messages(console):
    messages = ["not JSON", {"ref": 1}, {"op": [], "ref": 2}, {"op": "ping", "ref": 3}]
    _, replies = converse(console, messages, headers={"Authorization": f"Bearer {TOKEN}"})
    assert {reply.get("ref"): reply["ok"] for reply in replies} == {None: False, 1: False, 2: False, 3: True}


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"protocols": ["onlearn"]}, 401),
        ({"protocols": ["onlearn", "bearer.wrong"]}, 401),
        ({"protocols": [f"bearer.{TOKEN}"]}, 400),
        ({"protocols": ["onlearn", f"bearer.{TOKEN}"], "origin": "https://other.example.org"}, 403),
    ],
)
def test_a_websocket_is_guarded_too(console, options, status):
    with pytest.raises(aiohttp.WSServerHandshakeError) as refused:
        converse(console, [], **options)
    assert refused.value.status == status


def test_the_newest_lessons_are_found_across_a_gap(console, client):
    client.create("m", "vector", "widrow_hoff")
    client.learn_many("m", [[1.0]] * 3000, [n % 2 for n in range(3000)])
    client.rollback("m", to=500)
    until = client.learn_many("m", [[1.0]] * 3, [1, 1, 1])["seq"]

    def page(**wanted):
        reply = console.post("/page/lessons", {"model": "m", "after": 0, "count": 5, **wanted}).json
        return [sample["seq"] for sample in reply["samples"]], reply["until"]

    assert page(until=until) == ([499, 500, 3002, 3003, 3004], 498)
    assert page(until=498, label=0) == ([489, 491, 493, 495, 497], 488)
    assert page(until=3) == ([1, 2, 3], 0)


def test_mail_is_decoded_for_reading_and_shown_as_it_came_when_it_cannot_be(console):
    html = base64.b64encode("<style>p {}</style><p>Gr\xfc\xdfe <b>aus</b> Wien".encode("latin-1")).decode()
    message = (
        'Subject: =?utf-8?q?caf=C3=A9?=\nContent-Type: multipart/mixed; boundary="b"\n\n'
        f"--b\nContent-Type: text/html; charset=iso-8859-1\nContent-Transfer-Encoding: base64\n\n{html}\n"
        '--b\nContent-Type: image/png\nContent-Disposition: attachment; filename="a.png"\n\nAAAA\n--b--\n'
    )
    shown = console.post("/page/mail", {"x": message}).json
    assert (shown["subject"], shown["text"], shown["files"]) == ("café", "Grüße aus Wien", ["a.png"])
    shown = console.post("/page/mail", {"x": "Subject: 你好\n\nGrüße"}).json
    assert (shown["subject"], shown["text"]) == ("你好", "Grüße")
    unknown = "Content-Type: text/plain; charset=martian\n\nhello"
    assert console.post("/page/mail", {"x": unknown}).json["text"].endswith("hello")
