"""Writes docs/catalogue/FAMILY.md from the built-in plugins' docstrings and settings.

python docs/make_catalogue.py
"""

import inspect
import json
from importlib.metadata import distribution
from pathlib import Path
from types import ModuleType
from typing import Any

import msgspec
from msgspec import inspect as types

from onlearn.sdk import Extractor, Learner, hooks

FOLDER = Path(__file__).resolve().parent / "catalogue"

_NOTICE = (
    "<!-- Written by `python docs/make_catalogue.py`. Edit the plugins' docstrings and settings instead. -->"
)
_ABILITIES = {
    "regress": "regression",
    "take_back": "taking a lesson back",
    "personalise": "adapting to each user",
    "explain": "`explain`",
    "inspect": "`inspect`",
    "fit": "`fit`",
    "observe": "`observe`",
}
_PLAIN_TYPES: dict[type, str] = {types.BoolType: "boolean", types.StrType: "text", types.NoneType: "`null`"}

Plugin = type[Extractor] | type[Learner]


def pages() -> dict[str, str]:
    """The text of each page, by its file name."""
    families = distribution("onlearn").entry_points.select(group=hooks.PROJECT)
    return {f"{family.name}.md": _page(family.name, family.load()) for family in families}


def _page(family: str, module: ModuleType) -> str:
    extractors, learners = hooks.offered(module)
    plugins: list[Plugin] = [*extractors, *learners]
    about = (
        f"{inspect.getdoc(module)} The [catalogue](../catalogue.md) says which plugin to choose, and the "
        "[glossary](../concepts.md#glossary) explains words such as *lesson*."
    )
    return "\n\n".join([_NOTICE, f"# The `{family}` family", about, *map(_section, plugins)]) + "\n"


def _section(plugin: Plugin) -> str:
    summary, _, details = (inspect.getdoc(plugin) or "").partition("\n")
    parts = [f"## `{plugin.name}`", summary, details.strip(), _facts(plugin), _settings(plugin)]
    return "\n\n".join(filter(None, parts))


def _facts(plugin: Plugin) -> str:
    if issubclass(plugin, Extractor):
        recommended = f", which recommends `{plugin.recommends[0]}`" if plugin.recommends else ""
        return f"It is an **extractor**{recommended}."
    abilities = plugin.abilities | ({"observe"} if plugin.spreads else set())
    offers = [words for ability, words in _ABILITIES.items() if ability in abilities]
    chooses = any(_choice(field.type) for field in _fields(plugin))
    if not offers:
        return "It is a **learner**."
    listed = f"{', '.join(offers[:-1])} and {offers[-1]}" if len(offers) > 1 else offers[0]
    return f"It is a **learner**, and offers {listed}{', where its members do' if chooses else ''}."


def _fields(plugin: Plugin) -> tuple[types.Field, ...]:
    struct = types.type_info(plugin.Settings)
    assert isinstance(struct, types.StructType)
    return struct.fields


def _settings(plugin: Plugin) -> str:
    defaults = json.loads(msgspec.json.encode(plugin.Settings()))
    rows = [["setting", "default", "values", "meaning"], ["---"] * 4]
    for field in _fields(plugin):
        name = field.encode_name
        meaning = (getattr(field.type, "extra_json_schema", None) or {}).get("description")
        if not meaning:
            raise ValueError(f"the setting {name} of {plugin.name} has no description")
        rows.append([f"`{name}`", _literal(defaults[name]), _values(field.type), " ".join(meaning.split())])
    table = "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows)
    return table if defaults else "It has no settings."


def _literal(value: Any) -> str:
    return f"`{json.dumps(value, ensure_ascii=False)}`"


def _choice(kind: types.Type) -> str | None:
    """The family of plugins that a setting chooses from, if it does."""
    match kind:
        case types.Metadata():
            return (kind.extra or {}).get("plugin") or _choice(kind.type)
        case types.UnionType():
            return next(filter(None, map(_choice, kind.types)), None)
        case types.CollectionType():
            return _choice(kind.item_type)
    return None


def _values(kind: types.Type) -> str:
    match kind:
        case types.Metadata():
            return (kind.extra or {}).get("plugin") or _values(kind.type)
        case types.UnionType():
            return ", or ".join(map(_values, kind.types))
        case types.LiteralType():
            return ", ".join(map(_literal, kind.values))
        case types.IntType():
            return f"integer{_bounds(kind)}"
        case types.FloatType():
            return f"number{_bounds(kind)}"
        case types.CollectionType():
            most = "" if kind.max_length is None else f" of up to {kind.max_length:,}"
            return f"list{most} ({_values(kind.item_type)})"
        case types.TupleType():
            return f"[{'; '.join(map(_values, kind.item_types))}]"
        case types.DictType():
            return f"map of {_values(kind.key_type)} to {_values(kind.value_type)}"
        case types.StructType():
            return f"map of {', '.join(f'`{field.encode_name}`' for field in kind.fields)}"
    return _PLAIN_TYPES.get(type(kind), "any")


def _bounds(kind: types.IntType | types.FloatType) -> str:
    def number(bound: float) -> str:
        return f"{bound:,}" if isinstance(bound, int) else f"{bound:g}".replace("e+0", "e").replace("e+", "e")

    # All that a JSON number holds exactly.
    if (kind.ge, kind.le) == (-(2**53), 2**53):
        return ""
    if kind.ge is not None and kind.le is not None:
        return f" from {number(kind.ge)} to {number(kind.le)}"
    bounds = {"≥": kind.ge, ">": kind.gt, "≤": kind.le, "<": kind.lt}
    return " and".join(f" {sign} {number(bound)}" for sign, bound in bounds.items() if bound is not None)


def main() -> None:
    written = pages()
    FOLDER.mkdir(exist_ok=True)
    for path in FOLDER.glob("*.md"):
        if path.name not in written:
            path.unlink()
    for name, text in written.items():
        (FOLDER / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
