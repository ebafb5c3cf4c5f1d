"""What an evaluation found, and its table."""

from dataclasses import dataclass, field
from typing import Any

from onlearn._text import to_json
from onlearn.evaluate.dataset import Floats
from onlearn.evaluate.outcome import Outcome
from onlearn.evaluate.studies import Curve, ErrorParts
from onlearn.evaluate.threshold import Threshold

_HEADS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced",
    "precision": "precision",
    "recall": "recall",
    "log_loss": "log loss",
    "auc": "AUC",
    "false_alarms": "false alarms",
    "adjusted_rand": "adjusted Rand",
    "clusters": "clusters",
    "mae": "MAE",
    "rmse": "RMSE",
    "r2": "R²",
    "cer": "character errors",
    "wer": "word errors",
    "memory": "memory",
    "seconds": "seconds",
}
LOWER_IS_BETTER = {"log_loss", "mae", "rmse", "cer", "wer", "memory", "seconds"}


@dataclass
class Result:
    """How one learner or baseline did: its `figures`, or the `error` with which it refused the samples."""

    name: str
    # As it was given, or None for a baseline.
    learner: Any = None
    outcome: Outcome | None = field(default=None, repr=False)
    figures: dict[str, float | None] = field(default_factory=dict)
    error: str | None = None
    curve: Curve | None = field(default=None, repr=False)
    parts: ErrorParts | None = None
    regions: Floats | None = field(default=None, repr=False)
    # For the wanted recall or precision, if it is within reach.
    threshold: Threshold | None = None

    def as_json(self) -> dict[str, Any]:
        """Its line of `onlearn evaluate --json`."""
        kind = {"baseline": True} if self.learner is None else {"learner": self.learner}
        found = {"error": self.error} if self.outcome is None else {"scored": len(self.outcome.truth)}
        return {
            "name": self.name,
            **kind,
            **found,
            **self.figures,
            **(self.parts._asdict() if self.parts else {}),
            **({"threshold": self.threshold._asdict()} if self.threshold else {}),
        }


def name_of(learner: Any) -> str:
    if not isinstance(learner, dict):
        return str(learner)
    settings = [f"{key}={_setting(value)}" for key, value in learner.items() if key != "name"]
    return f"{learner.get('name')}({', '.join(settings)})" if settings else str(learner.get("name"))


def _setting(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_setting, value))}]"
    return (
        name_of(value)
        if isinstance(value, str) or (isinstance(value, dict) and "name" in value)
        else to_json(value)
    )


def heads(results: list[Result]) -> dict[str, str]:
    return {key: head for key, head in _HEADS.items() if any(key in result.figures for result in results)}


def shown(key: str, value: float | None) -> str:
    if value is None:
        return "-"
    if key == "memory":
        return f"{value / 1024:,.0f} KiB" if value < 1 << 20 else f"{value / (1 << 20):,.1f} MiB"
    if key.endswith(("accuracy", "precision", "recall", "cer", "wer", "alarms")):
        return f"{value:.2%}"
    return format(
        value,
        {"seconds": ".1f", "clusters": ".0f", "mae": ".5g", "rmse": ".5g"}.get(
            key, ".4f" if abs(value) < 1e4 else ".3g"
        ),
    )
