"""Who gets in, and how the console starts and stops."""

import json
import socket
import subprocess
import sys

import pytest
from click.testing import CliRunner

from onlearn import Client
from onlearn.cli.main import main
from onlearn.testing import Daemon
from tests.gateways.console.running import TOKEN, Console
from tests.support.daemons import events, eventually

APP = "https://app.example.org"


@pytest.mark.parametrize("path", ["/v1/models", "/page/lessons", "/page/mail", "/%761/models"])
@pytest.mark.parametrize("offered", ["", "Bearer", f"Bearer {TOKEN}x", f"Basic {TOKEN}", "Bearer é"])
def test_nothing_is_answered_without_the_token(console, path, offered):
    assert console.post(path, Authorization=offered).refusal == (401, "forbidden")


@pytest.mark.parametrize("host", ["other.example.org", "localhost.example.org", "x@localhost", ""])
def test_a_strange_host_reaches_only_the_probes(console, host):
    refused = console.post("/v1/ping", Host=host)
    assert refused.refusal == (403, "forbidden")
    assert "--allow-host" in refused.json["error"]["message"]
    paths = ["/", "/static/app.js", "/healthz", "/metrics"]
    assert [console.send("GET", path, Host=host).status for path in paths] == [403, 403, 200, 200]


@pytest.mark.parametrize("host", ["localhost:9", "[::1]:8750", "console.example.org"])
def test_an_allowed_host_is_its_own_origin(console, host):
    assert console.post("/v1/ping", Host=host, Origin=f"https://{host}").status == 200


@pytest.mark.parametrize("origin", ["null", "http://127.0.0.1:1", "http://app.example.org", f"{APP}.net"])
def test_a_strange_origin_changes_nothing_even_with_the_token(console, client, origin):
    refused = console.post("/v1/create", {"model": "m", "extractor": "text"}, Origin=origin)
    assert refused.refusal == (403, "forbidden")
    assert "Access-Control-Allow-Origin" not in refused.headers
    assert console.send("OPTIONS", "/v1/create", Origin=origin).status == 403
    assert client.models()["models"] == []


def test_an_allowed_origin_may_ask_and_read_refusals_but_needs_the_token(console):
    preflight = console.send("OPTIONS", "/v1/ping", Origin=APP, Access_Control_Request_Method="POST")
    assert "Authorization" in preflight.headers["Access-Control-Allow-Headers"]
    answers = [preflight, console.post("/v1/ping", Origin=APP), console.send("POST", "/v1/ping", Origin=APP)]
    assert [answer.status for answer in answers] == [204, 200, 401]
    assert {answer.headers["Access-Control-Allow-Origin"] for answer in answers} == {APP}


def test_only_the_pages_own_files_are_served_and_each_with_the_policy(console):
    for path in ("/", "/static/icon.svg", "/missing"):
        assert "default-src 'none'" in console.send("GET", path).headers["Content-Security-Policy"]
    for path in ("/static/../access.py", "/static/%2e%2e/access.py", "/static/"):
        assert console.send("GET", path).status in (403, 404)


def test_it_starts_without_a_daemon_makes_a_token_tells_systemd_and_logs_no_secret(tmp_path):
    daemon = Daemon(tmp_path / "data")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(path := daemon.endpoint.removeprefix("ipc://") + "-notify")
        systemd.settimeout(60)
        with Console(
            daemon.endpoint,
            "--wait",
            "0.5",
            token="",
            env={"NOTIFY_SOCKET": path, "WATCHDOG_USEC": "4000000"},
        ) as console:
            console.token = console.printed.partition("#token=")[2]
            assert len(console.token) >= 32
            assert [systemd.recv(64) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
            assert console.post("/v1/ping").refusal == (503, "unreachable")
            assert console.send("GET", "/healthz").status == 503
            assert console.metrics() == {("onlearn_up",): 0}
            assert console.post("/v1/ping", Authorization=f"Bearer {console.token}\x01").status == 400

            with daemon:
                eventually(lambda: console.post("/v1/ping").status == 200)
                eventually(lambda: console.send("GET", "/healthz").status == 200)
                assert console.metrics()["onlearn_up",] == 1
                assert console.stop() == 0
            assert console.token not in console.log_text()
            logged = [json.loads(line)["event"] for line in console.log_text().splitlines()]
            assert (logged[0], *logged[-2:]) == ("ready", "stopping", "stopped")


def test_it_has_its_keys_rights_and_no_more(tmp_path):
    key, keys = str(tmp_path / "pad.key"), str(tmp_path / "keys")
    CliRunner().invoke(main, ["keys", "make", "pad", "--role", "predict", "--keys", keys, "--out", key])
    with Daemon(tmp_path / "data", ["--listen", "tcp://127.0.0.1:*", "--keys", keys]) as daemon:
        with Client(daemon.endpoint) as client:
            client.create("m", "text", "naive_bayes")
        (tcp,) = (each for each in events(daemon, "ready")[0]["endpoints"] if each.startswith("tcp"))
        with Console(tcp, "--key", key) as console:
            assert console.post("/v1/predict", {"model": "m", "x": "hi"}).status == 200
            assert console.post("/v1/learn", {"model": "m", "x": "hi", "y": 1}).refusal == (403, "forbidden")
            wanted = {"model": "m", "after": 0, "until": 1, "count": 1}
            assert console.post("/page/lessons", wanted).refusal == (403, "forbidden")
            assert console.send("GET", "/metrics").refusal == (403, "forbidden")
            assert console.send("GET", "/healthz").status == 200


def test_a_port_in_use_is_refused_with_the_cure(console, onlearn_daemon):
    command = ["console", "--listen", console.address, "--connect", onlearn_daemon.endpoint]
    done = subprocess.run([sys.executable, "-m", "onlearn", *command], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert "in use; choose another with --listen" in json.loads(done.stderr)["cause"]


@pytest.mark.parametrize(
    ("arguments", "token", "cure"),
    [
        (["--listen", "8750"], "", "127.0.0.1:8750"),
        (["--listen", "localhost:99999"], "", "127.0.0.1:8750"),
        (["--allow-host", "https://a.example.org"], "", "console.example.org"),
        (["--allow-origin", "*"], "", APP),
        (["--allow-origin", f"{APP}/shop"], "", "no path"),
        (["--connect", "nowhere"], "", "ipc://PATH"),
        ([], "c2VjcmV0/w==", "openssl rand -hex 32"),
    ],
)
def test_wrong_usage_is_told_the_cure(arguments, token, cure):
    result = CliRunner().invoke(main, ["console", *arguments], env={"ONLEARN_CONSOLE_TOKEN": token})
    assert result.exit_code == 2
    assert cure in result.stderr
