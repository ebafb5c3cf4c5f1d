"""Shows samples and predictions."""

from typing import Any

from onlearn.cli.output import plain

_PREVIEW = 60


def unpacked(sample: dict[str, Any]) -> dict[str, Any]:
    """The sample with a list in place of a packed array, which is how a file would give it."""
    x = sample["x"]
    if not (isinstance(x, dict) and isinstance(x.get("data"), bytes)):
        return sample
    from onlearn.wire.packed import is_packed, unpack_array

    return {**sample, "x": unpack_array(x).tolist()} if is_packed(x) else sample


def preview(x: Any) -> str:
    text = plain(x.decode(errors="replace") if isinstance(x, bytes) else x)
    return text if len(text) <= _PREVIEW else text[: _PREVIEW - 3] + "..."


def prediction_line(prediction: dict[str, Any]) -> str:
    """The label or value, then any action, then any labels and their probabilities, between tabs."""
    answer = prediction.get("value", prediction.get("label"))
    cells = ["" if answer is None else plain(answer)]
    if prediction.get("action") is not None:
        cells.append(plain(prediction["action"]))
    cells += [f"{plain(label)}={probability:.4f}" for label, probability in prediction.get("scores") or []]
    return "\t".join(cells)
