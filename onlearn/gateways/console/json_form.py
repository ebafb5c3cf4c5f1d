"""The protocol's maps as JSON, with bytes as `{"base64": ...}`."""

import base64
import json
import re
from typing import Any

from onlearn.protocol.errors import Invalid, TooLarge
from onlearn.protocol.limits import Limits

# The closing quote is optional, so that an unfinished text is read once and not once per quote in it.
_TEXT = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


def largest_body(limits: Limits) -> int:
    """Leaves room for base64, so that whatever the daemon takes can be sent."""
    return limits.request_bytes * 3 // 2


def from_json(body: bytes | str, limits: Limits) -> dict[str, Any]:
    try:
        text = body if isinstance(body, str) else body.decode("utf-8-sig")
        _check_values(text, limits.request_values)
        fields = json.loads(text, object_hook=_unwrapped)
    except json.JSONDecodeError as error:
        raise Invalid(
            f"the request is not JSON: {error.msg} at line {error.lineno}, column {error.colno}"
        ) from None
    except UnicodeDecodeError:
        raise Invalid('the request is not UTF-8; send raw data as {"base64": ...}') from None
    except RecursionError:
        raise TooLarge(f"the request is nested more than {limits.request_depth} levels deep") from None
    except ValueError:
        raise Invalid("the request holds an integer of more than 64 bits; send it as text") from None
    if type(fields) is not dict:
        raise Invalid('a request must be a JSON object, such as {"model": "inbox"}')
    return fields


def to_json(reply: dict[str, Any]) -> str:
    try:
        return json.dumps(reply, default=_wrapped, allow_nan=False)
    except ValueError:
        # A stored sample may hold NaN, which JSON lacks. Null means missing too.
        return json.dumps(json.loads(json.dumps(reply, default=_wrapped), parse_constant=lambda _: None))


def _check_values(text: str, limit: int) -> None:
    """Refuses before parsing, since millions of empty lists take seconds and gigabytes to build."""
    if len(text) > limit and sum(map(_TEXT.sub("", text, count=limit).count, ",:[{")) > 2 * limit:
        raise TooLarge(f"the request has more than {limit:,} values; send less at once, or packed arrays")


def _unwrapped(fields: dict[str, Any]) -> Any:
    if len(fields) != 1 or "base64" not in fields:
        return fields
    try:
        # The `base64` program breaks its output into lines.
        return base64.b64decode("".join(fields["base64"].split()), validate=True)
    except (ValueError, AttributeError):
        raise Invalid("`base64` must be text in standard base64, with its padding") from None


def _wrapped(value: bytes) -> dict[str, str]:
    return {"base64": base64.b64encode(value).decode()}
