"""A real console process, and plain HTTP calls to it."""

import http.client
import json
import os
import subprocess
import sys
import tempfile
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from prometheus_client.parser import text_string_to_metric_families

TOKEN, METRICS_TOKEN = "a-token_for.tests", "a-scrapers-token"
SECRET = "a-secret-for-tests-that-is-long-enough" * 2


class Answer(NamedTuple):
    status: int
    headers: Any
    body: bytes

    @property
    def json(self):
        return json.loads(self.body, parse_constant=_not_json)

    @property
    def refusal(self):
        return self.status, self.json["error"]["code"]


def _not_json(word):
    raise AssertionError(f"{word} is not JSON")


class Console:
    def __init__(self, endpoint, *arguments, token=TOKEN, env=None):
        self.token = token
        self._log = tempfile.TemporaryFile("a+")  # noqa: SIM115
        command = ["console", "--listen", "127.0.0.1:0", "--connect", endpoint, *arguments]
        self.process = subprocess.Popen(
            [sys.executable, "-m", "onlearn", *command],
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
            env={
                **os.environ,
                "ONLEARN_CONSOLE_TOKEN": token,
                "ONLEARN_METRICS_TOKEN": METRICS_TOKEN,
                "ONLEARN_WRITER_SECRET": SECRET,
                **(env or {}),
            },
        )
        self.printed = self.process.stdout.readline().strip()
        assert self.printed, self.log_text()
        self.url = self.printed.partition("#")[0]
        self.address = urlsplit(self.url).netloc

    def send(self, method, path, body=None, **headers):
        connection = http.client.HTTPConnection(self.address, timeout=120)
        try:
            named = {name.replace("_", "-"): value for name, value in headers.items()}
            connection.request(method, path, body, named)
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())
        finally:
            connection.close()

    def post(self, path, body=None, **headers):
        body = json.dumps(body) if isinstance(body, dict) else body
        return self.send("POST", path, body, **{"Authorization": f"Bearer {self.token}", **headers})

    def scrape(self):
        return self.send("GET", "/metrics", Authorization=f"Bearer {METRICS_TOKEN}").body

    def metrics(self):
        """Each sample's value, by its name and the values of its labels."""
        families = text_string_to_metric_families(self.scrape().decode())
        return {
            (each.name, *each.labels.values()): each.value for family in families for each in family.samples
        }

    def log_text(self):
        self._log.seek(0)
        return self._log.read()

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()
        self.process.stdout.close()
        self._log.close()
