"""The `onlearn` command. It imports only the subcommand that runs, so that each starts quickly."""

import importlib
import io
import sys
from functools import partial
from typing import Any

import click

from onlearn._text import OPTIONS_ARE_FLAGS
from onlearn.cli.failures import reported
from onlearn.protocol.errors import suggest
from onlearn.protocol.version import VERSION

_SECTIONS = {
    "Run the daemon": ["serve", "demo", "plugins", "keys", "token", "compile", "cluster"],
    "Watch it": ["ping", "stats", "top", "console"],
    "Manage models": ["create", "models", "describe", "inspect", "configure", "fork", "rename", "drop"],
    "Learn and predict": ["learn", "predict", "append", "held", "feedback", "discard", "fit"],
    "Learn without labels": ["observe", "name-cluster"],
    "Mail, handwriting and choosing a learner": ["spamd", "filter", "alphabet", "words", "evaluate"],
    "Undo lessons": ["history", "forget", "rollback"],
    "Keep data safe": ["snapshot", "export", "import", "backup", "restore", "check", "rescue", "salvage"],
}
_COMMANDS = [name for names in _SECTIONS.values() for name in names]
# The modules of `commands` that have several. Any other command has one of its own name.
_MODULES = {
    "status": ["ping", "stats", "plugins"],
    "models": ["create", "models", "describe", "inspect", "configure", "fork", "rename", "drop"],
    "samples": ["learn", "predict", "append", "held", "feedback", "discard", "fit"],
    "unlabelled": ["observe", "name-cluster"],
    "undo": ["history", "forget", "rollback"],
    "backups": ["snapshot", "export", "import", "backup", "restore"],
    "repair": ["check", "rescue", "salvage"],
}


def _load(name: str) -> click.Command:
    module = next((module for module, names in _MODULES.items() if name in names), name)
    command: click.Command = getattr(
        importlib.import_module(f"onlearn.cli.commands.{module}"), f"{name.replace('-', '_')}_command"
    )
    return command


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return _COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _COMMANDS:
            return _load(cmd_name)
        if ctx.resilient_parsing:
            return None
        raise click.UsageError(f"there is no command {cmd_name!r}; {suggest(cmd_name, _COMMANDS)}", ctx)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _COMMANDS))
        for title, names in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(name.ljust(width), _load(name).get_short_help_str(70)) for name in names]
                )

    def invoke(self, ctx: click.Context) -> Any:
        # Results are UTF-8 like the files that we read, also where the locale could not spell a label.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        ctx.call_on_close(partial(OPTIONS_ARE_FLAGS.reset, OPTIONS_ARE_FLAGS.set(True)))
        with reported():
            return super().invoke(ctx)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, prog_name="onlearn")
def main() -> None:
    """A daemon that learns while it serves."""
