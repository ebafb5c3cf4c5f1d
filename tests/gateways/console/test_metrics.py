import re
import shutil

from prometheus_client.parser import text_string_to_metric_families

from onlearn.gateways.console.metrics import MOST_MODELS, exposition
from onlearn.testing import Daemon
from tests.gateways.console.running import METRICS_TOKEN, TOKEN, Console
from tests.support.daemons import ROOT


def test_the_metrics_follow_what_the_daemon_does(console, client):
    name = 'a"} 1 \\n {模型'
    client.create(name, "vector", "widrow_hoff")
    before = console.metrics()
    client.learn_many(name, [[1, 0], [0, 1]] * 300, ["a", "b"] * 300)
    client.learn_many(name, [[1, 0], [0, 1]] * 50, ["b", "a"] * 50)
    client.predict(name, [1, 0], id="held")
    console.post("/v1/describe", {"model": "absent"})
    after = console.metrics()

    def added(*series):
        return after[series] - before.get(series, 0)

    about = client.describe(name)
    assert added("onlearn_learned_total") == after["onlearn_model_learned_total", name] == 700
    assert added("onlearn_errors_total", "unknown_model") == 1
    assert added("onlearn_requests_total", "learn_many") == 2
    assert added("onlearn_request_seconds_bucket", "+Inf", "learn_many") == 2
    assert after["onlearn_model_held_samples", name] == 1
    assert after["onlearn_model_recent_accuracy", name] == about["metrics"]["recent_accuracy"]
    assert (
        added("onlearn_alarms", "drift_detected") == after["onlearn_model_alarm", "drift_detected", name] == 1
    )
    assert after["onlearn_model_drift_seq", name] == about["alarms"][0]["seq"]


def test_a_daemon_that_has_lost_its_folder_is_down_rather_than_the_console(tmp_path):
    with Daemon(tmp_path / "data") as daemon, Console(daemon.endpoint) as console:
        shutil.rmtree(tmp_path / "data")
        assert console.metrics() == {("onlearn_up",): 0}


def test_made_up_operations_make_no_series(console):
    for number in range(5):
        console.post(f"/v1/made_up_{number}")
    assert b"made_up" not in console.scrape()


def test_many_models_and_alarms_make_a_bounded_number_of_series(client):
    names = [f"m{number}" for number in range(1000)]
    stats = client.stats() | {
        "active": [{"model": name, "seq": 1} for name in names],
        "alarms": [
            {"alarm": "drift_detected", "model": name, "time": n, "seq": n} for n, name in enumerate(names)
        ],
    }
    families = {
        each.name: each.samples for each in text_string_to_metric_families(exposition(stats, True).decode())
    }
    assert max(map(len, (each for name, each in families.items() if "_model_" in name))) == MOST_MODELS
    assert families["onlearn_model_drift_seq"][-1].labels == {"model": "m999"}
    assert families["onlearn_alarms"][0].value == 1000


def test_the_guide_lists_exactly_the_metrics(console):
    served = re.findall(r"^# TYPE onlearn_(\w+)", console.scrape().decode(), re.M)
    section = (ROOT / "docs/monitoring.md").read_text().partition("## Metrics")[2]
    cells = "".join(re.findall(r"^\| (`.*?) \|", section, re.M))
    assert sorted(re.findall(r"`(\w+)`", cells)) == sorted(served)


def test_only_a_token_shows_the_names_of_models_and_a_scrapers_opens_nothing_else(console, client):
    def scraped(token):
        return console.send("GET", "/metrics", **({"Authorization": f"Bearer {token}"} if token else {}))

    client.create("acme-payroll", "vector", "widrow_hoff")
    client.learn_many("acme-payroll", [[1, 0], [0, 1]] * 350, ["a", "b"] * 300 + ["b", "a"] * 50)
    assert [b"acme" in scraped(token).body for token in (None, METRICS_TOKEN, TOKEN)] == [False, True, True]
    assert b'onlearn_alarms{alarm="drift_detected"} 1' in scraped(None).body
    assert scraped("wrong").status == 401
    assert console.post("/v1/models", Authorization=f"Bearer {METRICS_TOKEN}").status == 401
