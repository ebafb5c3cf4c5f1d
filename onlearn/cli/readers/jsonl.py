"""JSON Lines: an object a line, with `x` and `y`, and optionally `id`, `weight` and `user`."""

import base64
import json
from typing import Any

from onlearn.cli.readers.lines import BadRow
from onlearn.client.batches import Sample

_FORM = 'each line must be one JSON object, such as {"x": [1, 2], "y": "a"}'


def read_object(line: str, needs_label: bool) -> Sample:
    """Other keys are passed over, so that `onlearn history --json` and annotated data sets can be read."""
    try:
        row = json.loads(line, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise BadRow(f"this is not JSON ({error.msg}: column {error.pos + 1}); {_FORM}") from None
    except (RecursionError, ValueError):
        raise BadRow("the JSON is nested too deeply or holds too long a number") from None
    if not isinstance(row, dict) or "x" not in row:
        raise BadRow(f'there is no "x"; {_FORM}')
    if needs_label and row.get("y") is None:
        raise BadRow('there is no label; add "y", or give one label for all rows with --as')
    return Sample(_with_bytes(row["x"]), row.get("y"), _name(row, "id"), _weight(row), _name(row, "user"))


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(value := dict(pairs)) < len(pairs):
        raise BadRow("an object has the same key twice; keep one")
    return value


def _with_bytes(x: Any) -> Any:
    if not (isinstance(x, dict) and x.keys() == {"base64"}):
        return x
    try:
        return base64.b64decode(x["base64"], validate=True)
    except (ValueError, TypeError):
        raise BadRow('"base64" must hold the bytes of x in Base64') from None


def _name(row: dict[str, Any], key: str) -> str | None:
    value = row.get(key)
    if value is not None and type(value) not in (str, int):
        raise BadRow(f'"{key}" must be text or an integer')
    return None if value is None else str(value)


def _weight(row: dict[str, Any]) -> float | None:
    weight: float | None = row.get("weight")
    if weight is not None and type(weight) not in (int, float):
        raise BadRow('"weight" must be a number')
    return weight
