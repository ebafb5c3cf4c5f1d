"""Keeps compiled kernels on disk, so that a damaged or unwritable cache costs only the time to compile again.

numba's own files have no checksum, and a power cut or a full disk can leave its index pointing at the wrong
one. So each kernel gets one file here, which says what it holds.
"""

import hashlib
import pickle
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.registry import cpu_target
from numba.core.serialize import dumps

_CHECKSUM_BYTES = 16


class KernelCache(FunctionCache):
    def __init__(self, function: Any) -> None:
        super().__init__(function)  # type: ignore[no-untyped-call]
        source = numba.__version__, self._impl.locator.get_source_stamp()
        self._cache_file: Any = _Files(Path(self.cache_path), self._impl.filename_base, source)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(Exception):
            return super().load_overload(sig, target_context)  # type: ignore[no-untyped-call]
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)  # type: ignore[no-untyped-call]


class _Files:
    def __init__(self, folder: Path, name: str, source: Any) -> None:
        self._folder, self._name, self._source = folder, name, source

    def load(self, key: Any) -> Any:
        content = self._path(key).read_bytes()
        if content[:_CHECKSUM_BYTES] != _checksum(content[_CHECKSUM_BYTES:]):
            return None
        source, saved_key, data = pickle.loads(content[_CHECKSUM_BYTES:])
        return data if (source, saved_key) == (self._source, key) else None

    def save(self, key: Any, data: Any) -> None:
        content = dumps((self._source, key, data))  # type: ignore[no-untyped-call]
        draft = self._path(key).with_suffix(f".{secrets.token_hex(8)}")
        try:
            draft.write_bytes(_checksum(content) + content)
            draft.replace(self._path(key))
        finally:
            draft.unlink(missing_ok=True)

    def _path(self, key: Any) -> Path:
        return self._folder / f"{self._name}.{_checksum(repr(key).encode()).hex()[:12]}.nbc"


def _checksum(content: bytes) -> bytes:
    return hashlib.blake2b(content, digest_size=_CHECKSUM_BYTES).digest()


class Mark:
    """Says that some compiling has been done. It lapses whenever a kernel in `function`'s file would."""

    def __init__(self, function: Any) -> None:
        self._files: _Files | None = None
        self._processor = cpu_target.target_context.codegen().magic_tuple(), vars(numba.config)["BOUNDSCHECK"]
        # It raises if none of its folders for a cache can be written.
        with suppress(RuntimeError):
            self._files = KernelCache(function)._cache_file

    @property
    def is_due(self) -> bool:
        """Not if nothing could be kept."""
        with suppress(Exception):
            return self._files is not None and not self._files.load(self._processor)
        return True

    def set(self) -> None:
        if self._files:
            self._files.save(self._processor, True)
