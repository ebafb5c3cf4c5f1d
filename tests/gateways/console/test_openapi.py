"""`onlearn serve --http`, and the description of what it takes and gives."""

import http.client
import json
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import jsonschema
import pytest

from onlearn import writer_token
from onlearn.protocol.operations import REQUESTS
from tests.gateways.console.running import SECRET

SESSION = [
    ("create", {"extractor": "record", "task": "regress", "once": ["me", 1]}),
    ("create", {"extractor": "record", "task": "regress", "once": ["me", 1]}),
    ("learn_many", {"xs": [{"day": f"2030-01-{day}"} for day in range(1, 31)], "ys": list(range(30))}),
    ("predict", {"x": {"day": "2030-02-01"}, "id": "a", "interval": 0.5, "explain": True, "ref": 7}),
    ("predict", {"x": {"day": "03/04/2030"}}),
    *((op, {}) for op in ("held", "describe", "history", "inspect", "export", "drop", "describe")),
    ("create", {"extractor": "text"}),
    ("learn", {"x": "hello", "y": 1}),
    ("predict_many", {"xs": ["hello"], "top": 1}),
]


def serve(folder, address, *more):
    command = ["serve", "--data", folder / "data", "--listen", "tcp://127.0.0.1:*", "--http", address, *more]
    pipes = dict.fromkeys(["stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-m", "onlearn", *command], text=True, **pipes)


def test_one_command_serves_what_its_description_says(tmp_path):
    def send(method, path, body=None, **headers):
        connection = http.client.HTTPConnection(url.netloc, timeout=200)
        connection.request(method, path, body and json.dumps(body), headers)
        answer = connection.getresponse()
        return answer.status, json.loads(answer.read())

    def check(value, content):
        jsonschema.validate(value, content["content"]["application/json"]["schema"] | {"components": parts})

    with serve(tmp_path, "127.0.0.1:0", "--allow-host", "api.example.org") as process:
        try:
            url = urlsplit(process.stdout.readline().strip())
            _, described = send("GET", "/openapi.json", Host="api.example.org")
            parts, statuses = described["components"], []
            assert described["paths"].keys() == {f"/v1/{op}" for op in REQUESTS}
            assert send("POST", "/v1/ping")[0] == 401
            for op, fields in SESSION:
                operation, request = described["paths"][f"/v1/{op}"]["post"], {"model": "m", **fields}
                check(request, operation["requestBody"])
                status, reply = send("POST", f"/v1/{op}", request, Authorization=f"Bearer {url.fragment[6:]}")
                check(
                    reply,
                    operation["responses"]["200"]
                    if status == 200
                    else parts["responses"][f"Refused{status}"],
                )
                statuses.append(status)
            assert statuses == [200] * 4 + [400] + [200] * 6 + [404] + [200] * 3
            for wrong in ({}, {"model": "a\n" * 2}, {"model": "m", "typo": 1}):
                with pytest.raises(jsonschema.ValidationError):
                    check(wrong, operation["requestBody"])
        finally:
            process.terminate()
        assert url.fragment[6:] not in process.stderr.read()
    assert process.returncode == 0


def test_one_command_takes_writers_tokens(tmp_path, monkeypatch):
    monkeypatch.setenv("ONLEARN_WRITER_SECRET", SECRET)
    with serve(tmp_path, "127.0.0.1:0", "--compile-ahead", "false") as process:
        try:
            printed = process.stdout.readline().strip()
            assert printed, process.stderr.read()
            connection = http.client.HTTPConnection(urlsplit(printed).netloc, timeout=200)
            headers = {"Authorization": f"Bearer {writer_token('ann', 'm')}"}
            connection.request("POST", "/v1/history", json.dumps({"model": "m"}), headers)
            assert json.load(connection.getresponse())["error"]["code"] == "unknown_model"
        finally:
            process.terminate()


def test_an_address_that_is_taken_or_malformed_is_refused(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for address, cause in ((f"127.0.0.1:{taken.getsockname()[1]}", "--http"), ("8750", "not an address")):
            with serve(tmp_path, address) as process:
                assert cause in process.stderr.read()
            assert process.returncode == 1
