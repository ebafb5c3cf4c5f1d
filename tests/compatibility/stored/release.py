"""The files that one release left for all later ones.

files.tar.xz      what its daemon and commands wrote
STAGE.jsonl       requests, each with the reply that it gave
features.jsonl    samples, each with the features that it extracted
"""

import base64
import json
import math
import tarfile
from pathlib import Path

HOME = Path(__file__).parents[1]


class Release:
    def __init__(self, folder):
        self.folder = folder
        self._archive = folder / "files.tar.xz"

    def __str__(self):
        return self.folder.name

    def pack(self, source):
        def anonymous(member):
            member.uid = member.gid = member.mtime = 0
            member.uname = member.gname = ""
            # A daemon makes its reserve anew, and random bytes would not compress.
            return None if member.name.endswith("/reserve") else member

        with tarfile.open(self._archive, "w:xz", preset=9) as archive:
            for path in sorted(source.iterdir()):
                archive.add(path, path.name, filter=anonymous)

    def unpack(self, target):
        with tarfile.open(self._archive) as archive:
            # The archive is our own. Early Python 3.11 has no `filter` argument, and 3.12 warns without one.
            archive.extraction_filter = lambda member, _: member
            archive.extractall(target)
        return target

    def write(self, name, entries):
        lines = (
            json.dumps(each, ensure_ascii=False, separators=(",", ":"), default=_as_text) for each in entries
        )
        (self.folder / f"{name}.jsonl").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")

    def read(self, name):
        with (self.folder / f"{name}.jsonl").open(encoding="utf-8") as lines:
            return [json.loads(line, object_hook=_as_bytes) for line in lines]


def releases():
    return [Release(folder) for folder in sorted(HOME.glob("format-*"))]


def rounded(value):
    """Eight digits are more than any comparison needs."""
    if isinstance(value, dict):
        return {name: rounded(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(rounded, value))
    return float(f"{value:.8g}") if isinstance(value, float) else value


def differences(stored, present, tolerance=1e-5, path=""):
    """A map may have gained keys. The tolerance is for the last bits, which depend on the processor."""
    if isinstance(stored, dict) and isinstance(present, dict):
        for name, each in stored.items():
            if name in present:
                yield from differences(each, present[name], tolerance, f"{path}.{name}")
            else:
                yield f"{path}.{name} is missing"
    elif isinstance(stored, list) and isinstance(present, list) and len(stored) == len(present):
        for place, pair in enumerate(zip(stored, present, strict=True)):
            yield from differences(*pair, tolerance, f"{path}[{place}]")
    elif not _same(stored, present, tolerance):
        yield f"{path} was {stored!r:.200}, and is {present!r:.200}"


def _same(stored, present, tolerance):
    if type(stored) is float and type(present) is float:
        missing = math.isnan(stored) and math.isnan(present)
        return missing or math.isclose(stored, present, rel_tol=tolerance, abs_tol=tolerance)
    return type(stored) is type(present) and stored == present


def _as_text(data):
    return {"$base64": base64.b64encode(data).decode()}


def _as_bytes(fields):
    return base64.b64decode(fields["$base64"]) if "$base64" in fields else fields
