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


# Users' private lessons moved the space in which everybody's samples were compared, and were counted in
# `labels` and in each label's metrics. `private_lessons` has the answers of new models.
HULLS = ("ink", "nearest_hull", "nearest_hull, of records")
NEW_HULLS = Release(HOME / "stored" / "private_lessons")
# A late label stays scored against the answer that the old rule had served. In the model `nearest_hull` that
# lost 5.28399, where a new model's loses 6.66020, and 33 lessons have a loss.
_LOSS_AS_SERVED = (5.28399 - 6.66020) / 33


def corrected_fields(request, reply):
    fields = ("labels", "metrics") if request["op"] == "describe" else ("scores", "remarks")
    return {field: reply[field] for field in fields if field in reply}


_CORRECTIONS = {"format-1": (_correct_format_1, "format-1-b")}


def corrected(release, stage):
    entries = release.read(stage)
    if str(release) in _CORRECTIONS:
        correct, successor = _CORRECTIONS[str(release)]
        for entry, later in zip(entries, corrected(Release(HOME / successor), stage), strict=True):
            correct(entry["request"], entry["reply"], later["reply"])
    hulls = [entry for entry in entries if entry["request"].get("model") in HULLS]
    if hulls and str(release).startswith("format-1"):
        for entry, right in zip(hulls, NEW_HULLS.read(stage), strict=True):
            if "metrics" in right and entry["request"]["model"] == "nearest_hull":
                right["metrics"]["log_loss"] += _LOSS_AS_SERVED
            entry["reply"].update(right)
    return entries
