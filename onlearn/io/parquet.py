"""Writes a Parquet file out as text, with what pandas meant by its index and its periods."""

import io
import json
import re
from datetime import timedelta
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from onlearn._text import option
from onlearn.io.errors import BadRow, Note
from onlearn.io.reading import Reading

_ROWS_AT_ONCE = 16_384
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")
# A period is stored as a count. By frequency: numpy's unit, the units in a period, and where period 0 starts.
_PERIODS = {
    **{unit: (unit, 1, 0) for unit in ("M", "D", "h", "s")},
    "Y-DEC": ("Y", 1, 0),
    "A-DEC": ("Y", 1, 0),
    "Q-DEC": ("M", 3, 0),
    "H": ("h", 1, 0),
    "min": ("m", 1, 0),
    **{
        f"W-{day}": ("D", 7, place - 10)
        for place, day in enumerate(("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"))
    },
}
# pyarrow gives pandas' subclass of datetime for times in nanoseconds.
_ENCODER = msgspec.json.Encoder(enc_hook=lambda moment: moment.isoformat(), decimal_format="number")


def write_text(path: Path, text: Path, reading: Reading, note: Note) -> tuple[str, frozenset[str]]:
    """Gives the text's format, and the names of the columns of categories."""
    try:
        with pyarrow.parquet.ParquetFile(path) as table, text.open("wb") as file:
            schema = table.schema_arrow
            kept = _kept(schema, reading, note)
            # CSV is much the faster, but has no form for these.
            is_flat = not any(
                pa.types.is_nested(field.type)
                or pa.types.is_duration(field.type)
                or (isinstance(field.type, pa.BaseExtensionType) and not _frequency(field))
                for field in map(schema.field, kept)
            )
            for place, stored in enumerate(table.iter_batches(_ROWS_AT_ONCE)):
                columns = [_column(schema.field(each), stored.column(each)) for each in kept]
                batch = pa.record_batch(columns, names=list(kept.values()))
                if is_flat:
                    pyarrow.csv.write_csv(batch, file, pyarrow.csv.WriteOptions(include_header=not place))
                else:
                    _write_json(batch.to_pylist(maps_as_pydicts="lossy"), file)
    except (pa.ArrowException, OSError) as error:
        raise BadRow(f"this Parquet file cannot be read: {str(error)[:200]}") from None
    return "csv" if is_flat else "jsonl", _categories(schema)


def _categories(schema: Any) -> frozenset[str]:
    """Only categories of text come back with a type of their own. pandas lists the others."""
    try:
        columns = (schema.pandas_metadata or {}).get("columns", ())
    except ValueError:
        raise BadRow("this Parquet file cannot be read: pandas' notes in it are damaged") from None
    listed = {each.get("field_name") for each in columns if each.get("pandas_type") == "categorical"}
    return frozenset(each.name for each in schema if each.name in listed or pa.types.is_dictionary(each.type))


def _kept(schema: Any, reading: Reading, note: Note) -> dict[int, str]:
    """The columns' names by place. An unnamed index is a column only if it has dates, as in a DataFrame."""
    kept = {}
    for place, field in enumerate(schema):
        is_named = field.name in (reading.id, reading.label, *reading.text, *reading.ignore)
        if is_named or not _UNNAMED_INDEX.fullmatch(field.name):
            kept[place] = field.name
        elif pa.types.is_timestamp(field.type) or pa.types.is_date(field.type) or _frequency(field):
            kept[place] = field.name if "index" in (*schema.names, *kept.values()) else "index"
        else:
            note(f"leaving out the index {field.name!r} as the rows' ids; {option('id')} keeps those")
    return kept


def _frequency(field: Any) -> str | None:
    """Of a column of periods, which has a type of its own only in a process that has used pandas."""
    if getattr(field.type, "extension_name", None) == "pandas.period":
        return str(field.type.freq)
    metadata = field.metadata or {}
    if metadata.get(b"ARROW:extension:name") == b"pandas.period":
        return str(json.loads(metadata[b"ARROW:extension:metadata"])["freq"])
    return None


def _column(field: Any, values: Any) -> Any:
    if not (frequency := _frequency(field)):
        return values
    if frequency not in _PERIODS:
        raise BadRow(
            f"{field.name[:40]!r} holds periods of {frequency[:40]!r}; save their `start_time` instead"
        )
    unit, length, first = _PERIODS[frequency]
    counts = getattr(values, "storage", values)
    starts = (np.asarray(counts.fill_null(0)) * length + first).astype(f"M8[{unit}]").astype("M8[s]")
    return pa.array(starts, mask=np.asarray(counts.is_null()))


def _write_json(rows: list[dict[str, Any]], file: io.BufferedWriter) -> None:
    for row in rows:
        row |= {name: each.total_seconds() for name, each in row.items() if isinstance(each, timedelta)}
    file.write(_ENCODER.encode_lines(rows))
