"""`onlearn stats`."""

import click

from onlearn.cli.options import watching
from onlearn.cli.output import Output, plain, print_table, to_json
from onlearn.cli.stats_text import alarm_text, latency_text, size_text, uptime_text
from onlearn.client.blocking import Client


@click.command("stats")
@watching
def command(client: Client, output: Output) -> None:
    """Show the daemon's counters, latencies, memory, disk use and alarms."""
    reply = client.stats()
    if output.as_json:
        print(to_json(reply))
        return
    figures = {
        "uptime": uptime_text(reply["uptime"]),
        "learned": reply["learned"],
        "predicted": reply["predicted"],
    }
    for group in ("models", "queue", "memory", "disk", "errors"):
        for name, value in reply[group].items():
            is_size = (group in ("memory", "disk") or name == "bytes") and type(value) is int
            figures[f"{group}: {name}"] = size_text(value) if is_size else value
    print_table(["version", reply["version"]], figures.items())
    print()
    print_table(
        ["operation", "requests", "half under", "99% under"],
        (
            [op, each["count"], latency_text(each["p50"]), latency_text(each["p99"])]
            for op, each in reply["latency"].items()
        ),
    )
    for alarm in reply["alarms"]:
        print(plain(alarm_text(alarm)))
