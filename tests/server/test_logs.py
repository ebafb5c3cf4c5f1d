import json
from pathlib import Path

import pytest
from structlog import DropEvent

from onlearn import Client, errors
from onlearn.server.logging.rate_limiter import LogRateLimiter
from tests.support.daemons import daemon_with_plugins, events, eventually, install

TALKATIVE = """
import logging, os, sys, threading, warnings
from onlearn.sdk import Extractor, Rejected, hookimpl
from onlearn_plugins.text.extractor import Text

class Talkative(Text):
    name = "talkative"
    extract_many = Extractor.extract_many

    def extract(self, x):
        warnings.warn(x)
        logging.getLogger("some.library").error(f"about {x}")
        print(x, file=sys.stderr, flush=True)
        print(x, flush=True)
        os.write(2, x.encode())
        thread = threading.Thread(target=int, args=[x])
        thread.start()
        thread.join()
        if x.startswith("rejected"):
            raise Rejected(x)
        try:
            float(x)
        except ValueError as error:
            raise KeyError(x) from error

@hookimpl
def onlearn_extractors():
    return [Talkative]
"""


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    install(folder / "site", "talkative", "talkative", TALKATIVE)
    with daemon_with_plugins(folder / "data", folder / "site", ["--summary-seconds", "0.3"]) as running:
        yield running


def test_every_line_is_json_and_none_holds_a_sample_whatever_a_plugin_does(daemon):
    with Client(daemon.endpoint) as client:
        client.create("talk", "talkative", "naive_bayes")
        client.create("rows", "record", "naive_bayes")
        for request in [
            {"op": "learn", "model": "talk", "x": "hush", "y": "hush", "id": "hush", "user": "hush"},
            {"op": "predict", "model": "talk", "x": "rejected hush"},
            {"op": "predict", "model": "rows", "x": {"hush": b"hush"}},
            {"op": "predict", "model": "hush", "x": 1},
            {"op": "hush"},
        ]:
            with pytest.raises(errors.OnlearnError):
                client.request(**request)
        client.learn("rows", {"hush": "hush"}, "hush", id="hush", user="hush")
        client.forget("rows", user="hush")
    eventually(lambda: events(daemon, "stray_output") and events(daemon, "daemon_summary"))
    assert "hush" not in daemon.log_text()
    output, errors_too = (str(Path(f"/proc/{daemon.process.pid}/fd/{n}").readlink()) for n in (1, 2))
    assert output == errors_too and output.startswith("pipe:")
    lines = [json.loads(line) for line in daemon.log_text().splitlines()]
    assert all({"event", "level", "timestamp"} <= line.keys() for line in lines)
    assert {line["kind"] for line in events(daemon, "library_warning")} == {"UserWarning", "some.library"}
    assert events(daemon, "thread_failed")
    traceback = events(daemon, "plugin_failed")[0]["exception"]
    assert (
        "talkative.py" in traceback
        and "ValueError\nwhich led to" in traceback
        and traceback.endswith("KeyError")
    )


def test_lessons_get_summaries_and_repeated_errors_a_count_instead_of_a_line_each(daemon):
    def refusals():
        own = [
            line for line in daemon.logs() if (line.get("model"), line.get("code")) == ("busy one", "invalid")
        ]
        return len(own), sum(line.get("times", 1) for line in own)

    with Client(daemon.endpoint) as client:
        client.create("busy one", "vector", "ledger")
        client.learn_many("busy one", [[1]] * 300, ["a"] * 300)
        client.predict("busy one", [1], id="waiting")
        for _ in range(500):
            with pytest.raises(errors.Invalid):
                client.predict("busy one", "text")
        eventually(lambda: refusals()[1] == 500)
        assert refusals()[0] < 250
        summary = [line for line in events(daemon, "model_summary") if line["model"] == "busy one"][-1]
        assert (summary["seq"], summary["recent_accuracy"], summary["held"]) == (300, 1, 1)
        assert summary["predicted_per_second"] > 0 and summary["latency_p99"] >= summary["latency_p50"] > 0

        stats = client.stats()
        assert stats["errors"]["invalid"] >= 500 and stats["requests"]["learn_many"] == 1
        assert stats["latency"]["predict"]["buckets"][-1][1] == stats["requests"]["predict"]
        assert {"model": "busy one", "learned": 300, "predicted": 1, "held": 1}.items() <= stats["active"][
            0
        ].items()
        assert stats["memory"]["resident"] > stats["memory"]["models"] > 0 < stats["disk"]["used"]


def test_however_many_models_drift_at_once_each_is_named():
    repeats = LogRateLimiter()
    for number in range(300):
        alarm = {"event": "drift_detected", "model": str(number), "seq": 7}
        assert repeats(None, "warning", alarm) == alarm
    with pytest.raises(DropEvent):
        for number in range(300):
            repeats(None, "warning", {"event": "request_refused", "model": str(number)})
