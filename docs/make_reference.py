"""Writes docs/reference/*.md from the source of the public names, as plain Markdown.

python docs/make_reference.py
"""

import ast
import re
import textwrap
from collections.abc import Iterator
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "docs" / "reference"

_NOTICE = "<!-- Written by `python docs/make_reference.py`. Edit the docstrings instead. -->"
_WIDTH = 80

# Each page's title, its guide, and the modules that users import.
_PAGES = {
    "client.md": ("Clients", "[Python client](../client.md)", ["onlearn"]),
    "errors.md": ("Errors", "[Python client](../client.md#errors)", ["onlearn.errors"]),
    "io.md": ("Reading files", "[Files](../files.md#from-python)", ["onlearn.io"]),
    "evaluate.md": ("Comparing learners", "[Evaluating](../evaluating.md#from-python)", ["onlearn.evaluate"]),
    "adapters.md": (
        "Estimators",
        "[DataFrames](../dataframes.md)",
        ["onlearn.adapters.sklearn", "onlearn.adapters.river"],
    ),
    "testing.md": ("Testing", "[Python client](../client.md#testing-your-program)", ["onlearn.testing"]),
    "sdk.md": ("Plugin SDK", "[Writing a plugin](../plugins.md)", ["onlearn.sdk", "onlearn.sdk.conformance"]),
}
_HOMES = {"onlearn.errors": "onlearn.protocol.errors"}


class Definition(NamedTuple):
    module: str
    name: str
    node: ast.stmt


@cache
def _source(module: str) -> tuple[list[str], ast.Module]:
    path = ROOT / module.replace(".", "/")
    text = (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_text(encoding="utf-8")
    return text.splitlines(), ast.parse(text)


def _name(node: ast.AST) -> str:
    match node:
        case ast.ClassDef(name=name) | ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
            return name
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
    return "_"


def _find(module: str, name: str) -> Definition | None:
    """Follows imports, as long as they stay within the project."""
    tree = _source(module)[1]
    for node in tree.body:
        if _name(node) == name:
            return Definition(module, name, node)
    for each in ast.walk(tree):
        if isinstance(each, ast.ImportFrom) and name in (alias.name for alias in each.names):
            return _find(str(each.module), name) if str(each.module).startswith("onlearn.") else None
    return None


def _exports(module: str) -> list[Definition]:
    """Those in `__all__`, or else the module's public classes."""
    if listed := _find(module, "__all__"):
        assert isinstance(listed.node, ast.Assign)
        names = ast.literal_eval(listed.node.value)
    else:
        names = [node.name for node in _source(module)[1].body if isinstance(node, ast.ClassDef)]
    return [found for name in names if name[0] != "_" and (found := _find(module, name))]


def _bases(owner: Definition) -> list[Definition]:
    names = (ast.unparse(base).partition("[")[0] for base in getattr(owner.node, "bases", ()))
    return [found for name in names if (found := _find(owner.module, name))]


def _lineage(owner: Definition) -> list[Definition]:
    return [owner, *(each for base in _bases(owner) for each in _lineage(base))]


def _members(owner: Definition) -> list[Definition]:
    assert isinstance(owner.node, ast.ClassDef)
    return [Definition(owner.module, _name(node), node) for node in owner.node.body]


def _is_function(node: ast.stmt) -> bool:
    return isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)


def _docstring(node: ast.stmt) -> str:
    assert isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef)
    return ast.get_docstring(node) or ""


def _code(text: str) -> str:
    return f"```python\n{text}\n```"


def _assignment(found: Definition) -> str:
    """As it is written, with the comment above it."""
    lines, first = _source(found.module)[0], found.node.lineno - 1
    comment = list(takewhile(lambda line: line.lstrip().startswith("#"), reversed(lines[:first])))
    return textwrap.dedent("\n".join(lines[first - len(comment) : found.node.end_lineno]))


def _signature(name: str, node: ast.stmt) -> str:
    assert isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    # `R` is the clients' stand-in for a reply that may have to be awaited.
    result = re.sub(r"^R$", "Reply", ast.unparse(node.returns)) if node.returns else "None"
    if any(ast.unparse(each).endswith("property") for each in node.decorator_list):
        return f"{name}: {result}"
    parts = re.split(r", (?=[*/]|\w+: )", re.sub(r"^(self|cls)\b(, )?", "", ast.unparse(node.args)))
    parts = [part.replace("=", " = ", 1) for part in parts]
    head = f"async {name}" if isinstance(node, ast.AsyncFunctionDef) else name
    tail = "" if node.name == "__init__" else f" -> {result}"
    if len(line := f"{head}({', '.join(parts)}){tail}") <= _WIDTH:
        return line
    return "".join([f"{head}(\n", *(f"    {part},\n" for part in parts), f"){tail}"])


def _links(names: list[str]) -> str:
    return ", ".join(f"[`{name}`](#{name.lower()})" for name in names)


class _Page:
    def __init__(self, exports: list[Definition]) -> None:
        self._exports = exports
        self._options: dict[str, Definition] = {}

    def entry(self, found: Definition) -> Iterator[str]:
        yield f"## {found.name}"
        if isinstance(found.node, ast.ClassDef):
            yield from self._class(found)
        elif _is_function(found.node):
            yield from self._function(found.name, found, _docstring(found.node))
        else:
            yield _code(_assignment(found))

    def option_entries(self) -> Iterator[str]:
        if self._options:
            yield "## Keyword arguments"
            yield "Pass these by name. The names of the groups are not for importing."
        for _, group in sorted(self._options.items()):
            fields = [each for owner in _lineage(group) for each in _members(owner) if _is_field(each)]
            yield from (f"### {group.name}", _docstring(group.node))
            yield _code("\n".join(map(_assignment, fields)))

    def _function(self, name: str, found: Definition, docstring: str) -> Iterator[str]:
        yield _code(signature := _signature(name, found.node))
        yield docstring
        for group in (_find(found.module, each) for each in re.findall(r"Unpack\[(\w+)\]", signature)):
            assert group
            self._options[group.name] = group
            yield f"More keyword arguments: {_links([group.name])}."

    def _class(self, found: Definition) -> Iterator[str]:
        lineage = _lineage(found)
        parents = [each for each in _bases(found) if each in self._exports]
        twins = [each for each in self._exports if f"Async{each.name}" == found.name]
        shown_elsewhere = [each for relative in parents + twins for each in _lineage(relative)]
        owners = [each for each in lineage if each not in shown_elsewhere]
        # A member's definitions, nearest first.
        versions: dict[str, list[Definition]] = {}
        for member in (each for owner in lineage for each in _members(owner)):
            versions.setdefault(member.name, []).append(member)
        own = [each for owner in owners for each in _members(owner) if versions[each.name][0] == each]

        yield _docstring(found.node)
        yield from (f"A kind of {_links([each.name])}." for each in parents)
        yield from (f"Its arguments and other members are as for {_links([each.name])}." for each in twins)
        for each in own:
            if each.name == "__init__":
                yield from self._function(found.name, each, _docstring(each.node))
        if fields := [each for each in own if _is_field(each)]:
            yield _code("\n".join(map(_assignment, fields)))
        methods = [each for each in own if each.name[0] != "_" and _is_function(each.node)]
        overridden = {each.name for parent in parents for each in _members(parent)}
        for method in sorted(methods, key=lambda each: each.name):
            inherited = [each for each in versions[method.name] if _is_function(each.node)]
            docstring = next(filter(None, (_docstring(each.node) for each in inherited)), "")
            # An override that says nothing new is described where it was declared.
            if _docstring(method.node) or method.name not in overridden:
                yield f"### {found.name}.{method.name}"
                yield from self._function(method.name, method, docstring)


def _is_field(member: Definition) -> bool:
    return member.name[0] != "_" and isinstance(member.node, ast.Assign | ast.AnnAssign)


def _page(title: str, guide: str, modules: list[str]) -> str:
    exports = [each for module in modules for each in _exports(_HOMES.get(module, module))]
    page = _Page(exports)
    parts = [f"# {title}", _NOTICE, f"This page is for looking things up. The guide is {guide}."]
    for module in modules:
        parts.append(
            f"In `{module}`: {_links([each.name for each in _exports(_HOMES.get(module, module))])}."
        )
    parts += [part for found in exports for part in page.entry(found)]
    return "\n\n".join(filter(None, [*parts, *page.option_entries()])) + "\n"


def pages() -> dict[str, str]:
    """The text of each page, by its file name."""
    return {name: _page(*page) for name, page in _PAGES.items()}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for file, text in pages().items():
        (FOLDER / file).write_text(text, encoding="utf-8")
