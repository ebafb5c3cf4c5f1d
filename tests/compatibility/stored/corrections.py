"""The stored answers that were wrong, or whose requests have an upgrade step in CHANGELOG.md.

Each release was taught the same lessons, so the right answer is the one that the next release stored.
"""

from tests.compatibility.stored.release import HOME, Release

_PREDICTION = ("label", "scores", "value", "labels", "values", "score", "verdict", "unfamiliar", "ambiguous")


def _correct_format_1(request, reply, right):
    def correct(*fields):
        for field in fields:
            reply.pop(field, None)
        reply.update({field: right[field] for field in fields if field in right})

    is_auto = request.get("model", "").startswith("auto")
    if request["op"] == "describe":
        # Corrections were not scored.
        correct("metrics")
        # One of its lessons stays scored against the answer that the old rule had served.
        for figure in ("log_loss", "mae", "rmse", "recent_mae") if is_auto else ():
            reply["metrics"].pop(figure, None)
    elif is_auto:
        # It expected the last label again.
        correct(*_PREDICTION)
    if request["op"] == "learn" and request.get("id") == "a":
        # A learned id with another sample is a conflict. A repeat was answered for that other sample.
        request["op"] = "feedback"
        del request["x"]
        if reply.get("duplicate"):
            correct(*_PREDICTION)


_CORRECTIONS = {"format-1": (_correct_format_1, "format-1-b")}


def corrected(release, stage):
    entries = release.read(stage)
    if str(release) in _CORRECTIONS:
        correct, successor = _CORRECTIONS[str(release)]
        for entry, later in zip(entries, corrected(Release(HOME / successor), stage), strict=True):
            correct(entry["request"], entry["reply"], later["reply"])
    return entries
