import json
import os
import signal
from urllib.request import ProxyHandler, Request, build_opener

from tests.support.daemons import eventually


def test_the_demo_serves_working_models_and_leaves_nothing_behind(onlearn, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("demo")
    with onlearn.start("demo", "--console", "--json", env={**os.environ, "TMPDIR": str(scratch)}) as demo:
        try:
            page, token = json.loads(demo.stdout.readline())["url"].split("#token=")

            def describe(model):
                body = json.dumps({"model": model}).encode()
                request = Request(f"{page}v1/describe", body, {"Authorization": f"Bearer {token}"})
                with build_opener(ProxyHandler({})).open(request, timeout=60) as response:
                    return json.load(response)

            digits = describe("digits")
            assert digits["metrics"]["recent_accuracy"] > 0.9
            assert digits["held"] > 0
            assert [alarm["alarm"] for alarm in describe("inbox")["alarms"]] == ["drift_detected"]
            learned = describe("pumps")["learned"]
            eventually(lambda: describe("pumps-next")["learned"] > learned)
        finally:
            demo.send_signal(signal.SIGINT)
        assert demo.wait(120) == 0
        assert b"generated" in demo.stderr.read()
    assert list(scratch.iterdir()) == []
