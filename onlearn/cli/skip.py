"""`--skip`: where to go on after a stop, so that nothing is learned twice."""

import re
from typing import NamedTuple

import click

from onlearn.client.sync import Client
from onlearn.protocol.errors import Invalid

_SKIP = re.compile(r"(\d{1,18})(?:-(\d{1,18})@([0-9a-f]{1,64})\.([1-9]\d{0,17}))?", re.ASCII)


class Skip(NamedTuple):
    """The first `certain` samples are done. So are all before `possible`, if the change `once` was made."""

    certain: int = 0
    possible: int = 0
    once: tuple[str, int] | None = None

    def __str__(self) -> str:
        if self.once is None:
            return str(self.certain)
        return f"{self.certain}-{self.possible}@{self.once[0]}.{self.once[1]}"

    def settled(self, client: Client, model: str) -> int:
        if self.once is None:
            return self.certain
        try:
            # The daemon looks at `once` first. Were it new, this lopsided batch would not use it up.
            client.request("learn_many", model=model, xs=[], ys=[0], once=self.once)
        except Invalid:
            return self.certain
        return self.possible


def _skip(text: str) -> Skip:
    if not (match := _SKIP.fullmatch(text)):
        raise click.BadParameter("give a number of samples, or just what the command said when it stopped")
    return Skip(int(match[1]), int(match[2]), (match[3], int(match[4]))) if match[2] else Skip(int(match[1]))


skip_option = click.option(
    "--skip", type=_skip, metavar="N", help="Go on after a stop: pass over the first N samples."
)
