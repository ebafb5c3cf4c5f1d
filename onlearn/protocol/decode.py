"""From a request's bytes to its typed form."""

from functools import reduce
from operator import or_
from typing import Any

import msgspec

from onlearn.protocol.errors import Invalid, TooLarge, UnknownOp, suggest
from onlearn.protocol.limits import Limits
from onlearn.protocol.operations import REQUESTS
from onlearn.protocol.prescan import measure
from onlearn.protocol.requests import Request
from onlearn.protocol.validation import checked

_decode_request = msgspec.msgpack.Decoder(reduce(or_, REQUESTS.values())).decode


class _RefOnly(msgspec.Struct):
    ref: int | str | None = None


def decode_request(data: bytes, limits: Limits) -> tuple[Request, int]:
    """The request, and how many msgpack values it is made of."""
    if len(data) > limits.request_bytes:
        raise TooLarge(
            f"the request has {len(data)} bytes, over the limit of {limits.request_bytes}; send less"
        )
    values = measure(data, limits.request_values, limits.request_depth)
    try:
        return _decode_request(data), values
    except (ValueError, TypeError):
        # Step by step, which finds the words for what is wrong.
        return typed_request(_fields(data)), values


def decode_requests(messages: list[bytes], limits: Limits) -> tuple[list[Request], int]:
    """For many small ones. It raises if any is bad or they are too much together, but does not say why."""
    as_array = b"".join([b"\xdd", len(messages).to_bytes(4), *messages])
    if len(as_array) > limits.request_bytes:
        raise TooLarge("too many bytes")
    # A message that is not one whole value may get through this, but is then the last to be decoded.
    values = measure(as_array, limits.request_values, limits.request_depth + 1)
    return list(map(_decode_request, messages)), values


def _fields(data: bytes) -> dict[str, Any]:
    try:
        fields = msgspec.msgpack.decode(data)
    except (ValueError, TypeError):
        raise Invalid(
            "the request holds text that is not UTF-8, or a map as a key; send raw data as bytes"
        ) from None
    if type(fields) is not dict:
        raise Invalid("a request must be a msgpack map, such as {op: 'ping'}")
    return fields


def typed_request(fields: dict[str, Any]) -> Request:
    op = fields.get("op")
    if type(op) is not str:
        raise Invalid("a request needs the field `op`, with the name of an operation as text")
    if op not in REQUESTS:
        raise UnknownOp(f"there is no operation {op[:64]!r}; {suggest(op, REQUESTS)}")
    return checked(fields, REQUESTS[op], op)


def ref_of_refused(data: bytes) -> int | str | None:
    """The `ref` of a request that could not be taken. The other fields are skipped, not built."""
    try:
        return msgspec.msgpack.decode(data, type=_RefOnly).ref
    except (ValueError, RecursionError):
        return None
