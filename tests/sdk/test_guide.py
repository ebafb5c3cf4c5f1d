"""The guide describes all that a plugin may lean on."""

import inspect
import re
from pathlib import Path

from onlearn import sdk
from onlearn.sdk import conformance

DOCS = Path(__file__).parents[2] / "docs"
GUIDE = "".join((DOCS / page).read_text(encoding="utf-8") for page in ("plugins.md", "plugin-reference.md"))


def public_names(module):
    for name in module.__all__:
        yield name
        for base in getattr(getattr(module, name), "__mro__", ()):
            if base.__module__.startswith("onlearn"):
                yield from (*vars(base), *inspect.get_annotations(base))
                yield from re.findall(r"self\.(\w+)", inspect.getsource(base))


def test_every_public_name_is_described():
    described = set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`.*?`", GUIDE, re.DOTALL))))
    names = {name for module in (sdk, conformance) for name in public_names(module) if name[0] != "_"}
    assert {"Table", "grow_to", "label_names", "regresses"} <= names
    assert names - described == set()
