"""Only what the user docs show is promised."""

import re
from functools import cache

from tests.support.daemons import ROOT

_FOR_MAINTAINERS = {"architecture.md", "compatibility.md", "developing.md", "measurements", "reference"}
_NEVER_MADE_BY_USERS = {
    "Batch",
    "Check",
    "Chunk",
    "Context",
    "Entries",
    "Names",
    "Plugins",
    "RawEntries",
    "Result",
    "Results",
    "Sparse",
    "Standardised",
}
_NAMED = re.compile(r"(?:has|requires|can) (\S+)|(\S+) (?:takes|may|is also).*")
# The pages that describe each library. Other facts may be shown on any.
_PAGES = {
    "onlearn.sdk": ("plugins.md", "plugin-reference.md"),
    "onlearn.io": ("files.md#from-python",),
    "onlearn.evaluate": ("evaluating.md#from-python",),
    "onlearn.testing": ("client.md#testing-your-program",),
    "onlearn": ("client.md", "handwriting.md", "protocol.md", "settings.md"),
}


@cache
def _words(pages):
    """Those in the code of these pages or sections, or else of all."""
    paths = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    texts = [path.read_text() for path in paths if not pages and _FOR_MAINTAINERS.isdisjoint(path.parts)]
    for name, _, anchor in (page.partition("#") for page in pages):
        sections = (ROOT / "docs" / name).read_text().split("\n## ")
        texts += [each for each in sections if each.lower().replace(" ", "-").startswith(anchor)]
    code = " ".join(re.findall(r"```.*?```|`.*?`", "".join(texts), re.DOTALL))
    return {*re.findall(r"\w+", code), *re.findall(r"--?\w[\w-]*", code)}


def is_shown(fact):
    subject, _, claim = fact.partition(": ")
    area, _, path = subject.partition(" ")
    # Each error code is an exception, and each setting a variable.
    if path.startswith("onlearn.errors") or area in ("environment", "error", "console"):
        return True
    words = _words(
        next((pages for module, pages in _PAGES.items() if area == "python" and path.startswith(module)), ())
    )
    name = re.findall(r"[\w-]+", path or area)[-1]
    if area == "metric":
        return any(word.endswith(re.sub(r"^onlearn_|_(bucket|count|sum)$", "", name)) for word in words)
    if path.endswith("()") and (name in _NEVER_MADE_BY_USERS or (name, claim[:8]) == ("Limits", "argument")):
        return False
    named = [re.findall(r"[\w-]+", each)[-1] for found in _NAMED.findall(claim) for each in found if each]
    # A call that is shown must go on taking the arguments that it needs, whatever they are called.
    if area == "python" and claim.startswith("requires"):
        named = []
    # A command's arguments and Python's protocols have no word of their own.
    return all(each in words or each.isupper() or each.startswith("__") for each in (name, *named))
