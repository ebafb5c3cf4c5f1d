"""`onlearn plugins`."""

from typing import Any

import click

from onlearn.cli.options import connected
from onlearn.cli.output import Output, plain, print_table, to_json
from onlearn.client.blocking import Client
from onlearn.wire.errors import UnknownPlugin, suggest


@click.command("plugins")
@click.argument("name", required=False)
@connected
def command(client: Client, output: Output, name: str | None) -> None:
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
            print_table(["setting", "default", "meaning"], (_row(*setting) for setting in settings.items()))


def _row(name: str, schema: dict[str, Any]) -> list[Any]:
    return [name, to_json(schema["default"]) if "default" in schema else None, schema.get("description")]
