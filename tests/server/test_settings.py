import signal
import socket

import pytest

from onlearn import Client, errors
from onlearn.server.settings import BadSettings, read_settings
from onlearn.server.transport.bind import checked_endpoint
from onlearn.testing import Daemon
from tests.support.daemons import events, eventually

FILE = """
data = "models"
memory_budget = "1.5GiB"
log_level = "warning"

[limits]
labels = 5
models = 7
request_bytes = "1MB"
"""


@pytest.mark.parametrize("saved", [FILE.encode(), FILE.replace("\n", "\r\n").encode("utf-8-sig")])
def test_a_flag_overrides_a_variable_and_a_variable_the_file(tmp_path, saved):
    (tmp_path / "onlearn.toml").write_bytes(saved)
    variables = {
        "ONLEARN_LIMITS_LABELS": "6",
        "ONLEARN_LOG_LEVEL": "error",
        "ONLEARN_LISTEN": "ipc://a, ipc://b",
        "ONLEARN_INSECURE": "true",
        "ONLEARN_ENDPOINT": "for clients",
        "HOME": "/",
    }
    settings = read_settings(tmp_path / "onlearn.toml", variables, {"log_level": "info"})
    assert (settings.data, settings.memory_budget) == (str(tmp_path / "models"), 3 << 29)
    assert (settings.log_level, settings.listen, settings.insecure) == ("info", ["ipc://a", "ipc://b"], True)
    assert (settings.limits.labels, settings.limits.models, settings.limits.request_bytes) == (6, 7, 10**6)


@pytest.mark.parametrize(
    ("text", "variables", "flags", "message"),
    [
        (
            "memory_budgt = 1",
            {},
            {},
            r"onlearn.toml has no setting 'memory_budgt'; did you mean 'memory_budget'",
        ),
        ("[limits]\nlables = 1", {}, {}, r"'lables' in limits; did you mean 'labels'"),
        ("[limits]\nlabels = 0", {}, {}, r">= 1 - at `limits.labels`"),
        ("disk_budget = 'lots'", {}, {}, r"disk_budget: 'lots' is not a size"),
        ("disk_budget = '99999999999TiB'", {}, {}, r"<= \d+ - at `disk_budget`"),
        ("data = '~no-such-user/x'", {}, {}, r"data: that home folder is not known"),
        ("data = C:\\data", {}, {}, r"not TOML.*line 1"),
        ("[models.m]\nextractr = 'text'", {}, {}, r"\[models.m\] has no field 'extractr'"),
        ("", {"ONLEARN_DAT": "x"}, {}, r"ONLEARN_DAT is not a setting; did you mean 'ONLEARN_DATA'"),
        ("", {"ONLEARN_LIMITS_LABELS": "many"}, {}, r"ONLEARN_LIMITS_LABELS: labels: Expected `int`"),
        ("", {}, {"limits": {"modls": "1"}}, r"command line has no setting 'modls'"),
    ],
)
def test_a_bad_setting_is_refused_by_name(tmp_path, text, variables, flags, message):
    (tmp_path / "onlearn.toml").write_text(text)
    with pytest.raises(BadSettings, match=message):
        read_settings(tmp_path / "onlearn.toml", variables, flags)


def test_keys_or_insecure_allow_any_address():
    assert checked_endpoint("tcp://*:5555", anywhere=True) == "tcp://*:5555"


def test_the_file_declares_models_and_sighup_reloads_it_unless_it_is_bad(tmp_path):
    file = tmp_path / "onlearn.toml"
    first = "[models.notes]\nextractor = 'text'\nlearner = {name = 'naive_bayes', smoothing = 0.5}\n"
    file.write_text(first)

    def reload(text, event):
        before = len(events(daemon, event))
        file.write_text(text)
        daemon.process.send_signal(signal.SIGHUP)
        return eventually(lambda: events(daemon, event)[before:])[0]

    with (
        Daemon(tmp_path / "data", ["--config", str(file)]) as daemon,
        Client(daemon.endpoint) as client,
    ):
        assert client.describe("notes")["learner"]["smoothing"] == 0.5
        more = "[models.more]\nextractor = 'text'\n[limits]\nlabels = 1\n"
        second = f"insecure = true\n{first}watch = 'off'\n{more}"
        assert reload(second, "settings_reloaded")["changed"] == ["limits", "models"]
        assert events(daemon, "restart_needed")[0]["settings"] == ["insecure"]
        assert (client.describe("notes")["watch"], client.describe("more")["seq"]) == ("off", 0)

        assert "not TOML" in reload("[limits", "reload_refused")["cause"]
        assert "did you mean 'text'" in reload("[models.new]\nextractor = 'txt'", "reload_refused")["cause"]
        with pytest.raises(errors.TooLarge):
            client.learn_many("notes", ["a", "b"], ["a", "b"])

        assert "exists with" in reload("[models.notes]\nextractor = 'mail'", "declaration_failed")["cause"]
        file.write_text(second)
        daemon.stop()
        daemon.start()
        assert client.describe("notes")["seq"] == 1


def test_systemd_hears_that_it_is_ready_alive_and_stopping(tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as supervisor:
        supervisor.bind("")
        supervisor.settimeout(60)
        env = {"NOTIFY_SOCKET": "@" + supervisor.getsockname()[1:].decode(), "WATCHDOG_USEC": "2000000"}
        with Daemon(tmp_path / "data", env=env) as daemon:
            assert [supervisor.recv(100) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
            assert daemon.stop() == 0
            assert (
                next(text for text in iter(lambda: supervisor.recv(100), None) if b"WATCH" not in text)
                == b"STOPPING=1"
            )
