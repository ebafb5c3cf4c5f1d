"""The public surface, found in the code and in a daemon's answers."""

from tests.compatibility.surface import declared, observed, python


def present_facts():
    return {*python.facts(), *declared.facts(), *observed.facts()}
