"""What a reader raises, and whom it tells of lesser things."""

from collections.abc import Callable

Note = Callable[[str], None]

EMPTY = "it is empty; check what was to write it"


def unheard(_: object) -> None:
    pass


class BadRow(Exception):
    """The row being read cannot be used. The message gives the cause and the cure.

    `column` says where in the line the fault is, such as `column 2 ('size')`.
    """

    def __init__(self, message: str, column: str | None = None) -> None:
        super().__init__(message)
        self.column = column


class Unreadable(BadRow):
    """There is no telling where the next row begins."""
