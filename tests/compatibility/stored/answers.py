"""Requests with their replies: one release records them, and later ones must give the same."""

from onlearn import OnlearnError
from tests.compatibility.stored.release import differences, rounded
from tests.support.daemons import eventually

# Not sent with a request: the leader that a follower must first reach, and the error that is due.
_NOTES = {"caught_up_with", "refused_as"}
# These describe the running code, or one data folder.
_PASSING = {"ok", "memory", "abilities", "alarms", "version", "serial"}
# Stored values, which keep all their digits.
_GIVEN = {"x", "time"}


def record(client, requests):
    entries = [{"request": request, "reply": _answer(client, request)} for request in requests]
    for entry in entries:
        if entry["reply"].get("error") != entry["request"].get("refused_as"):
            raise RuntimeError(f"later releases must not be held to this answer: {entry}")
    return entries


def mismatches(client, entries):
    assert entries
    found = []
    for entry in entries:
        request = entry["request"]
        reply = _answer(client, request)
        if request["op"] == "held":
            entry, reply = {"reply": _unranked(entry["reply"])}, _unranked(reply)
        found += [
            f"{request['op']} {request.get('model')}: {each}" for each in differences(entry["reply"], reply)
        ]
    return found


def _unranked(reply):
    """A classifier's queue has today's order and predictions. Late labels' scores show what was served."""
    samples = sorted(reply.get("samples", ()), key=lambda sample: (sample["id"], sample["user"] or ""))
    kept = [
        {name: value for name, value in each.items() if name not in ("label", "scores")} for each in samples
    ]
    return {**reply, "samples": kept}


def _answer(client, request):
    fields = {name: value for name, value in request.items() if name not in _NOTES}
    if leader := request.get("caught_up_with"):
        learned = client.describe(leader)["learned"]
        eventually(lambda: client.describe(request["model"])["learned"] == learned)
    try:
        return _lasting(client.request(**fields))
    except OnlearnError as error:
        return {"error": error.code}


def _lasting(value, name=None):
    if name in _GIVEN:
        # As text, since within the tolerance a time could be hours out.
        return repr(value) if name == "time" else value
    if name == "segments":
        # The daemon rounds their confidence, so the processor's last bits can move its last digit.
        return None
    if name == "scores" and value and not isinstance(value[0][0], list):
        # Labels that are nearly tied may change places.
        return {repr(label): rounded(probability) for label, probability in value}
    if isinstance(value, dict):
        return {key: _lasting(each, key) for key, each in value.items() if key not in _PASSING}
    if isinstance(value, list):
        return [_lasting(each, name if name == "scores" else None) for each in value]
    return rounded(value)
