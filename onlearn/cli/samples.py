"""Shows samples and predictions."""

from typing import Any

from onlearn._text import plain
from onlearn.protocol.boxes import boxed, unboxed

_PREVIEW = 60
_NO_REMARKS = {
    "label",
    "value",
    "action",
    "scores",
    "why",
    "source",
    "interval",
    "spread",
    "pieces",
    "segments",
    "seq",
    "duplicate",
}


def unpacked(sample: dict[str, Any]) -> dict[str, Any]:
    """The sample with a list in place of a packed array, which is how a file would give it."""
    x, box = unboxed(sample["x"])
    if not (isinstance(x, dict) and isinstance(x.get("data"), bytes)):
        return sample
    from onlearn.protocol.arrays import is_packed, unpack_array

    return {**sample, "x": boxed(unpack_array(x).tolist(), box)} if is_packed(x) else sample


def preview(x: Any) -> str:
    if isinstance(x, dict) and x.keys() == {"text", "meaning", "weights"}:
        x = x["text"]
    text = plain(x.decode(errors="replace") if isinstance(x, bytes) else x)
    return text if len(text) <= _PREVIEW else text[: _PREVIEW - 3] + "..."


def prediction_line(prediction: dict[str, Any]) -> str:
    """The label or value, then any action, scores, remarks, reasons and source, between tabs."""
    answer = prediction.get("value", prediction.get("label"))
    cells = ["" if answer is None else plain(answer)]
    if "interval" in prediction:
        cells += map(plain, prediction["interval"] or ("", ""))
    if prediction.get("action") is not None:
        cells.append(plain(prediction["action"]))
    cells += [f"{plain(label)}={probability:.4f}" for label, probability in prediction.get("scores") or []]
    for name, remark in prediction.items():
        if name not in _NO_REMARKS and remark is not None and remark is not False:
            cells.append(plain(name) if remark is True else f"{plain(name)}: {_brief(remark)}")
    if reasons := prediction.get("why"):
        cells.append("why: " + ", ".join(f"{_reason(what)} {share:+.3g}" for what, share in reasons))
    if "source" in prediction:
        cells.append(plain(prediction["source"]))
    return "\t".join(cells)


def _brief(remark: Any) -> str:
    return f"{remark:.4g}" if isinstance(remark, float) else plain(remark)


def _reason(what: Any) -> str:
    """A feature's name, or an example that was learned."""
    if not isinstance(what, dict):
        return plain(what)
    name = f"seq {what.get('seq')}" if what.get("id") is None else plain(what["id"])
    return name if what.get("label") is None else f"{name} ({plain(what['label'])})"
