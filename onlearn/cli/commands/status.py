"""`ping`, `stats` and `plugins`."""

from typing import Any

import click

from onlearn._text import plain, to_json
from onlearn.cli.options import connected, watching
from onlearn.cli.output import Output, print_table
from onlearn.cli.stats_text import alarm_text, latency_text, size_text, uptime_text
from onlearn.client.sync import Client
from onlearn.protocol.errors import UnknownPlugin, suggest


@click.command("ping")
@watching
def ping_command(client: Client, output: Output) -> None:
    """Check that the daemon answers."""
    reply = client.ping()
    output.result(reply, f"onlearn {reply['version']}, protocol {reply['protocol']}, at {client.endpoint}")


@click.command("stats")
@watching
def stats_command(client: Client, output: Output) -> None:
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


@click.command("plugins")
@click.argument("name", required=False)
@connected
def plugins_command(client: Client, output: Output, name: str | None) -> None:
    """List the extractors and learners, or the settings of one."""
    reply = client.plugins()
    plugins = [{"kind": kind, **plugin} for kind in ("extractor", "learner") for plugin in reply[f"{kind}s"]]
    chosen = [plugin for plugin in plugins if name in (None, plugin["name"])]
    if name is not None and not chosen:
        raise UnknownPlugin(f"there is no plugin {name!r}; {suggest(name, (p['name'] for p in plugins))}")
    if name is None or output.as_json:
        output.table(
            chosen, ["kind", "name", "summary"], ([p["kind"], p["name"], p["summary"]] for p in chosen)
        )
        return
    for plugin in chosen:
        print(plain(f"{plugin['name']} ({plugin['kind']}): {plugin['summary']}"))
        if settings := plugin["settings"].get("properties"):
            print_table(
                ["setting", "default", "meaning"], (_setting_row(*setting) for setting in settings.items())
            )


def _setting_row(name: str, schema: dict[str, Any]) -> list[Any]:
    return [name, to_json(schema["default"]) if "default" in schema else None, schema.get("description")]
