"""Lets MkDocs follow the manual's links out of `docs`, as a reader of the repository can.

The README becomes the front page. A source file or folder that is linked to gets a page that shows it.
"""

import posixpath
import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, InclusionLevel

ROOT = Path(__file__).resolve().parents[1]

_PAGES_OUTSIDE = {"README.md": "index.md", "CHANGELOG.md": "changelog.md"}
# The path in a relative link, without its anchor.
_LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+(?=[)#])")


def on_files(files: Any, config: Any) -> None:
    for origin, uri in _PAGES_OUTSIDE.items():
        files.append(File.generated(config, uri, abs_src_path=str(ROOT / origin)))
    linked = {
        _target(file.src_uri, link)
        for file in files.documentation_pages()
        for link in _LINK.findall(file.content_string)
    }
    for path in sorted(linked):
        # A link to nothing gets no page, so MkDocs reports it.
        if _uri(path).startswith("source/") and (ROOT / path).exists():
            listing = _listing(path)
            files.append(
                File.generated(config, _uri(path), content=listing, inclusion=InclusionLevel.NOT_IN_NAV)
            )


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    uri = page.file.src_uri
    if uri.startswith("source/"):
        return markdown
    folder = posixpath.dirname(uri) or "."
    return _LINK.sub(lambda link: posixpath.relpath(_uri(_target(uri, link[0])), folder), markdown)


def _target(uri: str, link: str) -> str:
    """The path in the repository to which a page's link leads."""
    folder = "" if uri in _PAGES_OUTSIDE.values() else posixpath.dirname(f"docs/{uri}")
    return posixpath.normpath(posixpath.join(folder, link))


def _uri(path: str) -> str:
    if path.startswith("docs/"):
        return path.removeprefix("docs/")
    return _PAGES_OUTSIDE.get(path, f"source/{path}.md")


def _listing(path: str) -> str:
    parts = ["---\nsearch:\n  exclude: true\n---", f"# {path}"]
    place = ROOT / path
    for file in sorted(filter(Path.is_file, place.glob("[!.]*"))) if place.is_dir() else [place]:
        text = file.read_text(encoding="utf-8")
        parts.append(f'``````{file.suffix[1:] or "text"} title="{file.name}"\n{text}\n``````')
    return "\n\n".join(parts)
