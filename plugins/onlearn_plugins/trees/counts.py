"""What the weights of the labels in a leaf, or under a rule, say to a learner and to a person."""

from typing import Any

from onlearn.sdk import Floats


def shares(counts: Floats) -> Floats:
    """Each row as probabilities, with one more sample spread over all the labels."""
    smoothed = counts + 1 / counts.shape[-1]
    probabilities: Floats = smoothed / smoothed.sum(axis=-1, keepdims=True)
    return probabilities


def tally(counts: Floats, label: int | None = None) -> dict[str, Any]:
    """The weight of all samples, and of those that do not have `label`, which is the commonest if None."""
    right = counts.max() if label is None else counts[label]
    return {"samples": float(counts.sum()), "wrong": float(counts.sum() - right)}


def tally_text(tallied: dict[str, Any]) -> str:
    samples, wrong = round(tallied["samples"], 1), round(tallied["wrong"], 1)
    return f"({samples:g}, {wrong:g} wrong)" if wrong else f"({samples:g})"


def rule_text(rule: dict[str, Any]) -> str:
    condition = f"if {' and '.join(rule['if'])} then" if rule["if"] else "always"
    return f"{condition} {rule['then']} {tally_text(rule)}"
