"""Shows linear functions of a fit's columns in the units of the samples."""

from typing import Any

import numpy as np

from onlearn.sdk import Floats, Layout, Names

_IN_DATA, _IN_TEXT = 100, 12


def plane(weights: Floats, bias: float, layout: Layout, names: Names) -> dict[str, Any]:
    """Its `bias`, and its most telling `weights` as pairs of a name and a weight."""
    raw = weights * layout.gains
    strongest = (-np.abs(weights)).argsort(kind="stable")[:_IN_DATA]
    return {
        "bias": float(bias - raw @ layout.centres),
        "weights": [[layout.name(column, names), float(raw[column])] for column in strongest.tolist()],
    }


def plane_lines(shown: dict[str, Any]) -> list[str]:
    terms = [["bias", shown["bias"]], *shown["weights"][:_IN_TEXT]]
    more = ["  ..."] * (len(shown["weights"]) > _IN_TEXT)
    return [f"  {weight:+12.5g}  {name}" for name, weight in terms] + more
