"""The alert rules and the dashboard, against a real Prometheus."""

import json
import re
import shutil
import socket
import subprocess
from contextlib import suppress
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest
import yaml

from onlearn import Client
from onlearn.testing import Daemon
from tests.gateways.console.running import METRICS_TOKEN, Console
from tests.support.daemons import ROOT, eventually

FOLDER = ROOT / "deploy/prometheus"
RULES = yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"][0]["rules"]
DASHBOARD = (ROOT / "deploy/grafana/dashboard.json").read_text()

needs_prometheus = pytest.mark.skipif(
    not (shutil.which("prometheus") and shutil.which("promtool")), reason="needs prometheus and promtool"
)


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    """Its daemon has a model that has drifted, a regression, and a refused request."""
    with (
        Daemon(tmp_path_factory.mktemp("monitored") / "data", ["--disk-budget", "1GiB"]) as daemon,
        Client(daemon.endpoint) as client,
        Console(daemon.endpoint) as running,
    ):
        client.create("drifter", "vector", "widrow_hoff")
        client.learn_many("drifter", [[1, 0], [0, 1]] * 350, ["a", "b"] * 300 + ["b", "a"] * 50)
        client.predict("drifter", [1, 0])
        client.create("prices", "vector", "widrow_hoff", task="regress")
        client.learn_many("prices", [[1], [2], [3]], [1, 2, 3])
        yield running


@pytest.fixture
def prometheus(console, tmp_path):
    """Calls the API of a Prometheus that has the shipped settings, but is quicker."""
    settings = yaml.safe_load((FOLDER / "prometheus.yml").read_text())
    settings["scrape_configs"][0] |= {
        "scrape_interval": "1s",
        "static_configs": [{"targets": [console.address]}],
    }
    (tmp_path / "prometheus.yml").write_text(yaml.dump(settings | {"global": {"evaluation_interval": "1s"}}))
    shutil.copy(FOLDER / "alerts.yml", tmp_path)
    (tmp_path / "metrics.token").write_text(METRICS_TOKEN)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}"]

    def call(path, **fields):
        url = f"http://{address}/api/v1/{path}?{urlencode(fields)}"
        with build_opener(ProxyHandler({})).open(url, timeout=60) as response:
            return json.load(response)["data"]

    def ready():
        assert process.poll() is None
        with suppress(OSError):
            return call("query", query="up")

    with subprocess.Popen(["prometheus", *flags], cwd=tmp_path) as process:
        try:
            eventually(ready)
            yield call
        finally:
            process.kill()


def expressions(tree):
    if isinstance(tree, dict):
        return [tree["expr"]] if "expr" in tree else expressions(list(tree.values()))
    return [found for branch in tree for found in expressions(branch)] if isinstance(tree, list) else []


@needs_prometheus
def test_prometheus_scrapes_the_console_raises_the_drift_and_fills_every_panel(prometheus, console):
    (alert,) = eventually(
        lambda: [
            each for each in prometheus("alerts")["alerts"] if each["labels"]["alertname"] == "OnlearnDrift"
        ]
    )
    seq = console.metrics()["onlearn_model_drift_seq", "drifter"]
    assert alert["annotations"]["summary"] == f"drifter got worse after seq {seq:.0f}."
    assert {rule["health"] for rule in prometheus("rules")["groups"][0]["rules"]} <= {"ok", "unknown"}
    assert prometheus("query", query="onlearn_learned_total")["result"][0]["value"][1] == "703"

    console.post("/v1/describe", {"model": "absent"})
    filled = (
        DASHBOARD.replace("$instance", console.address)
        .replace("$model", ".*")
        .replace("$__rate_interval", "5m")
    )
    queries = expressions(json.loads(filled))
    assert len(queries) > 20
    for query in queries:
        eventually(lambda query=query: prometheus("query", query=query)["result"])


@needs_prometheus
def test_promtool_accepts_the_settings_the_rules_tests_and_the_metrics(console, tmp_path):
    shutil.copytree(FOLDER, tmp_path, dirs_exist_ok=True)
    (tmp_path / "metrics.token").write_text(METRICS_TOKEN)
    for arguments in ("check config prometheus.yml", "test rules alerts_test.yml", "check metrics"):
        metrics = console.scrape()
        done = subprocess.run(
            ["promtool", *arguments.split()], cwd=tmp_path, input=metrics, capture_output=True
        )
        assert done.returncode == 0, done.stdout + done.stderr


def test_the_dashboard_and_the_rules_name_only_real_metrics(console):
    named = set(re.findall(r"\bonlearn_\w+", DASHBOARD + json.dumps(RULES)))
    assert len(named) > 20
    assert named - {name for name, *_ in console.metrics()} == set()


def test_an_alert_fires_when_there_is_nothing_to_scrape():
    assert [rule["labels"] for rule in RULES if rule["expr"].startswith("absent(up")] == [
        {"severity": "critical"}
    ]


def test_every_alert_is_seen_to_fire_and_has_its_section_in_the_runbook():
    tests = yaml.safe_load((FOLDER / "alerts_test.yml").read_text())["tests"]
    fired = {
        case["alertname"] for test in tests for case in test["alert_rule_test"] if case.get("exp_alerts")
    }
    assert fired == {rule["alert"] for rule in RULES}
    sections = re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", (ROOT / "docs/runbook.md").read_text(), re.M | re.S)
    texts = {title.lower().replace(" ", "-"): text for title, text in sections}
    for rule in RULES:
        assert f"`{rule['alert']}`" in texts[rule["annotations"]["runbook"]]
