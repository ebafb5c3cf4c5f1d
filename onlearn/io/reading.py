"""How to read a file, where that cannot be told from the file."""

import codecs
from dataclasses import dataclass

from onlearn.protocol.errors import Invalid, suggest

FORMATS = ("csv", "tsv", "arff", "jsonl", "libsvm", "mail", "ink", "images")


@dataclass
class Reading:
    format: str | None = None
    encoding: str = "utf-8"
    label: str | None = None
    id: str | None = None
    text: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    decimal: str | None = None
    no_header: bool = False
    width: int | None = None
    zero_based: bool = False
    writers: bool = False

    def __post_init__(self) -> None:
        self.text, self.ignore, self.missing = (
            (each,) if isinstance(each, str) else tuple(each)
            for each in (self.text, self.ignore, self.missing)
        )
        if self.format not in (None, *FORMATS):
            raise Invalid(f"there is no format {self.format!r}; {suggest(str(self.format), FORMATS)}")
        if self.decimal not in (None, ".", ","):
            raise Invalid("the decimal mark is a point or a comma")
        try:
            "".encode(self.encoding)
            codecs.getincrementaldecoder(self.encoding)
        except (LookupError, ValueError):
            raise Invalid(f"{self.encoding!r} is not an encoding; try cp1252 or utf-16") from None
