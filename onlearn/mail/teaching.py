"""The requests that teach and forget a message. `onlearn filter` does without their slow imports."""

from onlearn.client.plans import Plan
from onlearn.mail.message import as_sample, identity
from onlearn.mail.plans import with_model
from onlearn.mail.reports import original_of
from onlearn.protocol.errors import UnknownModel


def teach_plan(model: str, message: bytes, user: str | None, label: str) -> Plan:
    """Gives `changed`, which is false if `user` has taught the message with this label already."""
    message = original_of(message)
    lesson = {"x": as_sample(message), "y": label, "id": identity(message), "user": user}
    reply = yield from with_model({"op": "learn", "model": model, **lesson})
    return {"changed": not reply.get("duplicate")}


def forget_plan(model: str, message: bytes, user: str | None) -> Plan:
    """Erases a lesson and its message. Gives `changed`, which is false if `user` has no such lesson."""
    # An earlier release may have learned SpamAssassin's wrapper itself.
    ids = list(dict.fromkeys([identity(original_of(message)), identity(message)]))
    try:
        reply = yield {"op": "forget", "model": model, "ids": ids, "user": user}
    except UnknownModel:
        return {"changed": False}
    # A repeat, whose first sending got no reply, has no count.
    return {"changed": bool(reply.get("forgotten") or reply.get("duplicate"))}
