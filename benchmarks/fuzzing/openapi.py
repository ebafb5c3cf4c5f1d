"""schemathesis against `onlearn serve --http`, on loopback: requests and replies beside their description.

    python benchmarks/fuzzing/openapi.py [EXAMPLES]

Exits with status 1 if it finds a mismatch.
"""

import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

from onlearn import Client
from onlearn.testing import Daemon

# A sample's form depends on its model, so a request may fit the description and still be refused.
CONFIGURATION = """
[checks.positive_data_acceptance]
expected-statuses = ["2xx", "400", "401", "403", "404", "409", "413", "422", "5xx"]

[dictionaries.models]
values = ["labels", "values"]

[dictionaries.ids]
values = ["held", "1", "2"]

[dictionaries.extractors]
values = ["record", "text", "vector"]

[parameters]
"body.id" = { dictionary = "ids", probability = 0.5 }
"body.extractor" = { dictionary = "extractors", probability = 0.8 }
"body.model" = { dictionary = "models", probability = 0.8 }
"""


def teach(client: Client) -> None:
    xs = [{"day": f"2030-01-{day:02}", "n": day % 5} for day in range(1, 31)]
    client.create("labels", "record")
    client.learn_many("labels", xs, [day % 2 for day in range(30)], ids=list(map(str, range(30))))
    client.create("values", "record", task="regress")
    client.learn_many("values", xs, list(range(30)), ids=list(map(str, range(30))))
    for model in ("labels", "values"):
        client.predict(model, xs[0], id="held")


def main(examples: str = "50") -> int:
    token, status = secrets.token_hex(), 0
    with (
        tempfile.TemporaryDirectory() as folder,
        Daemon(Path(folder) / "data", ["--http", "127.0.0.1:0"], {"ONLEARN_CONSOLE_TOKEN": token}) as daemon,
        Client(daemon.endpoint) as client,
    ):
        teach(client)
        url = next(entry["url"] for entry in daemon.logs() if entry["event"] == "http_listening")
        Path(folder, "schemathesis.toml").write_text(CONFIGURATION)
        command = [
            str(Path(sys.executable).with_name("schemathesis")),
            "run",
            f"{url}openapi.json",
            "--checks",
            "all",
        ]
        command += ["--max-examples", examples, "--seed", "1", "--phases", "coverage,fuzzing"]
        command += ["--header", f"Authorization: Bearer {token}"]
        # These two take the models away, so they come last.
        for choice in ("--exclude-operation-id-regex", "--include-operation-id-regex"):
            run = [*command, choice, "^(drop|rename)$"]
            status |= subprocess.run(run, cwd=folder, env={**os.environ, "NO_PROXY": "*"}).returncode
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
