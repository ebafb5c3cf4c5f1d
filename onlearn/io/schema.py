"""What the readers need to know about the model that the samples are for."""

import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self, get_args

from onlearn._text import option
from onlearn.io.reading import check_choice
from onlearn.protocol.dates import DateOrder
from onlearn.protocol.errors import Forbidden, Invalid
from onlearn.protocol.requests import SampleType

if TYPE_CHECKING:
    from onlearn.client.sync import Client

_ROW_TYPES: dict[str | None, type] = {"record": dict, "vector": list, "text": str}
_RECENT = 200
_CODES = {"float32": "f", "float64": "d", "uint8": "B", "int32": "i", "int64": "q"}


@dataclass
class Schema:
    """What the samples are for, which decides how `read` shapes them.

    By default rows are records, labels show their own type, and mail, ink and images are recognised.
    """

    sample_type: SampleType | None = None
    # The first file that is read with it settles None.
    label_type: type | None = None
    _: KW_ONLY
    labels: Sequence[Any] = ()
    # The order of a vector's numbers, and the declared kinds of a record's fields.
    columns: list[str] | None = None
    fields: Mapping[str, str] = field(default_factory=dict)
    # Whether its records' dates and codes are recognised, and how it reads a date that could be two.
    recognises: bool = True
    dates: DateOrder | None = None
    # Fetches samples that the model has learned.
    fetch_recent: Callable[[], Iterable[Any]] = tuple
    # Why the model can take no table.
    no_tables: str | None = None
    # Whether a sample of ink is a whole line, and not one symbol.
    takes_lines: bool = False
    # Whether it finds anomalies, so that a value of an odd type is just what it should see.
    finds_anomalies: bool = False

    def __post_init__(self) -> None:
        check_choice("`sample_type`", self.sample_type, get_args(SampleType))
        if self.label_type not in (None, str, int, bool, float):
            raise Invalid("`label_type` must be one of the types str, int, bool and float")

    @classmethod
    def of(
        cls, description: Mapping[str, Any], client: "Client | None" = None, label_type: type | None = None
    ) -> Self:
        """From a reply to `describe`. `label_type` counts while the model has no label."""
        labels = [label for label, _ in description["labels"]]
        losses, extractor = description["losses"], description["extractor"]
        if description["task"] == "regress":
            label_type = float
        elif description["task"] == "anomaly":
            label_type = bool
        elif description["task"] != "classify":
            label_type = str
        elif labels or not label_type:
            label_type = type(labels[0]) if labels else type(losses[0][1]) if losses else None
        sample_type, no_tables = description["sample_type"], None
        if sample_type not in _ROW_TYPES:
            # Among drawings or images, a 1 may be followed by an A, and text can hold both.
            label_type = label_type or str
            no_tables = (
                f"this is not a file that the extractor {extractor['name']!r} can use; "
                'use JSON Lines with "x", '
                f"or name the file's format with {option('format')}"
            )
        fields = extractor.get("fields", {}) if sample_type == "record" else {}
        return cls(
            sample_type,
            label_type,
            labels=labels,
            columns=description["columns"],
            fields=fields,
            recognises=extractor.get("recognise", sample_type != "record"),
            dates=extractor.get("dates") if sample_type == "record" else None,
            fetch_recent=partial(_recent, description, client),
            no_tables=no_tables,
            takes_lines=description["task"] == "transcribe",
            finds_anomalies=description["task"] == "anomaly",
        )

    @cached_property
    def recent(self) -> list[Any]:
        """Samples that the model has learned. They are fetched once, and only if a file needs them."""
        return list(self.fetch_recent())

    @property
    def row_type(self) -> type | None:
        """What a row of a table becomes."""
        return None if self.no_tables else _ROW_TYPES.get(self.sample_type or "record")


def _recent(description: Mapping[str, Any], client: "Client | None") -> Iterator[Any]:
    if client and description["learned"]:
        with suppress(Forbidden):
            after = max(description["seq"] - _RECENT, 0)
            samples = client.history(description["model"], after=after, limit=_RECENT)["samples"]
            yield from (_listed(sample["x"]) for sample in samples if sample["x"] is not None)


def _listed(x: Any) -> Any:
    """Unpacks an array, which is not worth the import of numpy."""
    if not (isinstance(x, dict) and x.keys() == {"dtype", "shape", "data"} and isinstance(x["data"], bytes)):
        return x
    code = _CODES[x["dtype"]]
    return list(struct.unpack(f"<{len(x['data']) // struct.calcsize(code)}{code}", x["data"]))
