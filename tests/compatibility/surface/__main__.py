"""`python -m tests.compatibility.surface` pins what the docs newly show. It never takes a line away."""

import sys

from tests.compatibility.surface import present_facts
from tests.compatibility.surface.facts import PINNED, breaks, read_pinned
from tests.compatibility.surface.shown import is_shown

PINNED.touch()
pinned, present = read_pinned(), present_facts()
if broken := breaks(pinned, present):
    sys.exit("\n".join([*broken, "Nothing was pinned: mend these first."]))
new = set(filter(is_shown, present - pinned))
PINNED.write_text("".join(f"{fact}\n" for fact in sorted(pinned | new)), encoding="utf-8")
print(f"Added {len(new)} lines to {PINNED.name}.")
