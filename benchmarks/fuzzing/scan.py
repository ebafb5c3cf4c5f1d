"""Fuzzes the scan and the decoding of a request, guided by coverage, against msgpack's own reader.

python -m benchmarks.fuzzing.scan -max_total_time=60
"""

import sys
import types
from contextlib import suppress

import atheris
import msgpack

with atheris.instrument_imports(include=["onlearn"], exclude=["onlearn.protocol.prescan"]):
    from onlearn.protocol import decode, prescan

from onlearn.protocol.errors import OnlearnError
from onlearn.protocol.limits import Limits

LIMITS = Limits(request_values=64, request_depth=4)
# The kernel shows no coverage, so a copy of it runs as Python too, where bounds are checked as well.
_kernel = prescan._compiled
_as_python = atheris.instrument_func(types.FunctionType(prescan._walk.__code__, vars(prescan)))


def try_one(data: bytes) -> None:
    verdict = _kernel(data, LIMITS.request_values, LIMITS.request_depth)
    assert verdict == _as_python(data, LIMITS.request_values, LIMITS.request_depth)
    reader = msgpack.Unpacker()
    reader.feed(data)
    try:
        reader.skip()
        whole = reader.tell() == len(data)
    except (ValueError, msgpack.OutOfData):
        whole = False
    assert whole or verdict < 0
    assert not whole or verdict != prescan._MALFORMED
    for frame in (
        data,
        b"\x83\xa2op\xa5learn\xa5model\xa1m" + data,
        b"\x83\xa2op\xa6create\xa5model\xa1m" + data,
    ):
        decode.ref_of_refused(frame)
        with suppress(OnlearnError):
            decode.decode_request(frame, LIMITS)


if __name__ == "__main__":
    atheris.Setup(sys.argv, try_one)
    atheris.Fuzz()
