"""Programs written against a release keep working. See docs/developing.md."""

import pytest

from tests.compatibility.surface import present_facts
from tests.compatibility.surface.facts import breaks, read_pinned
from tests.compatibility.surface.python import signature_facts
from tests.compatibility.surface.shown import is_shown


def test_all_that_was_released_is_still_offered():
    pinned = read_pinned()
    assert {"python onlearn.Client.learn(): requires y", "request forget: has user"} <= pinned
    if broken := breaks(pinned, present_facts()):
        pytest.fail("\n".join(["This breaks released programs; keep the old form working.", *broken]), False)


def test_nothing_is_pinned_that_the_user_docs_do_not_show():
    assert not is_shown("python onlearn.sdk.Table: has undocumented")
    assert [fact for fact in read_pinned() if not is_shown(fact)] == []


def facts_of(function):
    return set(signature_facts("learn", function))


RELEASED = facts_of(lambda model, x, weight=1, *, user=None: None)


@pytest.mark.parametrize(
    "later",
    [
        lambda model, x, weight=1, id=None, *, user=None, top=5: None,
        lambda model, x=None, weight=1, *, user=None: None,
        lambda model, x, weight=1, user=None: None,
    ],
)
def test_adding_and_relaxing_are_free(later):
    assert breaks(RELEASED, facts_of(later)) == []


@pytest.mark.parametrize(
    ("later", "complaint"),
    [
        (lambda model, x, weight=1: None, "no longer true: learn(): has user"),
        (lambda model, sample, weight=1, *, user=None: None, "no longer true: learn(): requires x"),
        (lambda x, model, weight=1, *, user=None: None, "no longer true: learn(): argument 2 is x"),
        (lambda model, x, *, weight=1, user=None: None, "no longer true: learn(): argument 3 is weight"),
        (lambda model, x, weight, *, user=None: None, "newly required: learn(): requires weight"),
        (lambda model, x, weight=1, *, user=None, key: None, "newly required: learn(): requires key"),
    ],
)
def test_removing_renaming_reordering_and_requiring_are_not(later, complaint):
    assert complaint in breaks(RELEASED, facts_of(later))


def test_a_requirement_that_a_release_dropped_cannot_come_back():
    relaxed = facts_of(lambda model, x=None, weight=1, *, user=None: None)
    assert breaks(RELEASED | relaxed, relaxed) == []
    assert breaks(RELEASED | relaxed, RELEASED) == ["newly required: learn(): requires x"]
