from benchmarks.fuzzing.malformed import bombard
from onlearn.testing import Daemon


def test_malformed_requests_meet_no_bug_and_leave_other_models_alone(tmp_path):
    with Daemon(tmp_path / "data") as daemon:
        outcomes, problems, _ = bombard(daemon.endpoint, 2000, 1, ["widrow_hoff", "naive_bayes"])
        assert not problems, [entry["exception"] for entry in daemon.logs() if "exception" in entry][:1]
    assert outcomes["invalid"] > 500 and outcomes["ok"] > 50
