"""Fuzzes `import`, guided by coverage, from exports of every learner. Checksums are made right again.

NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=.numba_cache python -m benchmarks.fuzzing.imports -max_total_time=300
"""

import io
import struct
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any
from zlib import crc32

import atheris
import structlog

_ROOT = Path(__file__).parents[2]
# numba cannot compile instrumented code.
_WITH_KERNELS = [
    ".".join(path.relative_to(_ROOT).with_suffix("").parts)
    for path in (_ROOT / "onlearn").rglob("*.py")
    if any(mark in path.read_text() for mark in ("@kernel", "Deferred(_"))
]
with atheris.instrument_imports(include=["onlearn"], exclude=_WITH_KERNELS):
    from onlearn.engine.clock import Clock
    from onlearn.engine.operations.handlers import HANDLERS
    from onlearn.engine.runtime.context import RequestContext
    from onlearn.engine.runtime.engine import Budgets, Engine
    from onlearn.protocol.decode import typed_request
    from onlearn.protocol.errors import Invalid, OnlearnError, TooLarge, UnknownPlugin
    from onlearn.protocol.limits import Limits
    from onlearn.sdk.registry import Registry
    from onlearn.store.maintenance import StoreMaintenance
    from onlearn.store.store import Store

_FRAME = struct.Struct("<cQI")
_BREAK = b"\xfe\xfd\xfc\xfb"
_LONGEST = 100_000
_XS = [[number % 3, number % 5, None] for number in range(12)]


class Fuzzer:
    def __init__(self, folder: Path) -> None:
        self._store = Store(folder)
        limits = Limits(model_bytes=200 << 20)
        self._engine = Engine(self._store, Registry(), Clock(time.time, time.monotonic), limits, Budgets())
        self._upkeep = StoreMaintenance(self._store, time.monotonic)
        self._magic = b""

    def ask(self, op: str, **fields: Any) -> Any:
        call = RequestContext()
        reply = HANDLERS[op].run(self._engine, typed_request({"op": op, "model": "m", **fields}), call)
        if call.durable is not None:
            call.durable.result()
        return reply

    def write_seeds(self, folder: Path) -> None:
        for name in self._engine.registry.learners:
            with suppress(Invalid):
                self.ask("create", extractor="vector", learner=name, history={"samples": 14})
                for part in "ab":
                    ids = [f"{part}{number}" for number in range(12)]
                    self.ask("learn_many", xs=_XS, ys=[0, 1] * 6, ids=ids, user="ann")
                    self.ask("snapshot")
                self.ask("feedback", id="b1", y=0, user="ann")
                self.ask("predict", x=_XS[0], id="held")
                if len(seed := self._opened(self.ask("export")["data"])) < _LONGEST:
                    (folder / name).write_bytes(seed)
            with suppress(OnlearnError):
                self.ask("drop")

    def try_one(self, data: bytes) -> None:
        with structlog.testing.capture_logs() as logs:
            try:
                self.ask("import", transfer="t", data=self._sealed(data), last=True)
            except (Invalid, TooLarge, UnknownPlugin):
                pass
            else:
                self._use()
        self._upkeep.tend()
        for entry in logs:
            if entry["event"] == "plugin_failed":
                raise entry["exc_info"]

    def _use(self) -> None:
        uses: list[tuple[str, dict[str, Any]]] = [
            ("describe", {}),
            ("history", {}),
            ("held", {}),
            ("predict", {"x": _XS[1], "explain": True}),
            ("inspect", {}),
            ("learn_many", {"xs": _XS, "ys": [0, 1] * 6}),
            ("feedback", {"id": "held", "y": 0}),
            ("forget", {"user": "ann"}),
            ("drop", {}),
        ]
        for op, fields in uses:
            with suppress(OnlearnError):
                self.ask(op, **fields)

    def _opened(self, archive: bytes) -> bytes:
        """The frames without lengths and checksums, which mutations would only break."""
        file, frames = io.BytesIO(archive), []
        self._magic = file.readline()
        while head := file.read(_FRAME.size):
            kind, length, _ = _FRAME.unpack(head)
            frames.append(kind + file.read(length))
        return _BREAK.join(frames)

    def _sealed(self, data: bytes) -> bytes:
        frames = filter(None, data.split(_BREAK))
        return self._magic + b"".join(
            _FRAME.pack(each[:1], len(each) - 1, crc32(each)) + each[1:] for each in frames
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        fuzzer, seeds = Fuzzer(Path(scratch) / "data"), Path(scratch) / "seeds"
        seeds.mkdir()
        with structlog.testing.capture_logs():
            fuzzer.write_seeds(seeds)
        atheris.Setup([sys.argv[0], f"-max_len={_LONGEST}", *sys.argv[1:], str(seeds)], fuzzer.try_one)
        atheris.Fuzz()
