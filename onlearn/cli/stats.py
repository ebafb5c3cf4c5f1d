"""`onlearn stats`."""

import click

from onlearn.cli.options import connected
from onlearn.cli.output import Output, plain, print_table, to_json
from onlearn.client.blocking import Client


@click.command("stats")
@connected
def command(client: Client, output: Output) -> None:
    """Show the daemon's counters, latencies, memory, disk use and alarms."""
    reply = client.stats()
    if output.as_json:
        print(to_json(reply))
        return
    figures = {
        "uptime": f"{reply['uptime']:,.0f} s",
        "learned": reply["learned"],
        "predicted": reply["predicted"],
    }
    for group in ("models", "queue", "memory", "disk", "errors"):
        for name, value in reply[group].items():
            is_size = (group in ("memory", "disk") or name == "bytes") and type(value) is int
            figures[f"{group}: {name}"] = f"{value / (1 << 20):,.1f} MiB" if is_size else value
    print_table(["version", reply["version"]], figures.items())
    print()
    print_table(
        ["operation", "requests", "median under, ms", "99% under, ms"],
        (
            [op, each["count"], 1000 * each["p50"], 1000 * each["p99"]]
            for op, each in reply["latency"].items()
        ),
    )
    for alarm in reply["alarms"]:
        print(plain(f"{alarm['alarm']}: {alarm['model'] or 'the daemon'}: {alarm['message']}"))
