"""The public surface as facts, one a line, and which changes to them break a program.

SUBJECT: exists
SUBJECT: has NAME         a member, or an argument or field that may be left out
SUBJECT: requires NAME    one that must be given, or a method that a subclass must write
SUBJECT: anything else    it must stay true
"""

from pathlib import Path

PINNED = Path(__file__).with_name("pinned.txt")


def offer(subject, name, required=False):
    return f"{subject}: {'requires' if required else 'has'} {name}"


def read_pinned():
    return set(PINNED.read_text(encoding="utf-8").splitlines())


def breaks(pinned, present):
    """What a program that relies on the `pinned` facts could no longer do, as sentences."""
    found = []
    for fact in pinned - present:
        if _relaxed(fact) not in present and fact.replace(": has ", ": requires ", 1) not in present:
            found.append(f"no longer true: {fact}")
    subjects = {fact.partition(": ")[0] for fact in pinned}
    for fact in present:
        subject, _, claim = fact.partition(": ")
        # Both are pinned where a release dropped the requirement.
        was_required = fact in pinned and _relaxed(fact) not in pinned
        if claim.startswith("requires ") and subject in subjects and not was_required:
            found.append(f"newly required: {fact}")
    return sorted(found)


def _relaxed(fact):
    return fact.replace(": requires ", ": has ", 1)
