"""`python -m tests.compatibility.surface` pins what is new. It never takes a line away."""

import sys

from tests.compatibility.surface import present_facts
from tests.compatibility.surface.facts import PINNED, breaks, read_pinned

PINNED.touch()
pinned, present = read_pinned(), present_facts()
if broken := breaks(pinned, present):
    sys.exit("\n".join([*broken, "Nothing was pinned: mend these first."]))
PINNED.write_text("".join(f"{fact}\n" for fact in sorted(pinned | present)), encoding="utf-8")
print(f"Added {len(present - pinned)} lines to {PINNED.name}.")
