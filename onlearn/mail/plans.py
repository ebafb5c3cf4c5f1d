"""The requests that judge a message, and make the model if there is none."""

from contextlib import suppress
from typing import Any

from onlearn.client.plans import Plan
from onlearn.mail.message import as_sample
from onlearn.protocol.errors import Conflict, UnknownModel, Unsupported

DEFAULT_MODEL = "mail"

# Enough to find spam and ham in a model that has other labels too.
_TOP = 100
_NEW_MODEL = {
    "extractor": "mail",
    # Given from the start, so that a mistyped label is refused and cannot take the place of one.
    "learner": {"name": "spam", "labels": ["ham", "spam"]},
    # Users teach only its mistakes, so the error rate of its lessons says nothing.
    "watch": "corrections",
}


def ready_plan(model: str) -> Plan:
    return with_model({"op": "describe", "model": model})


def judge_plan(model: str, message: bytes, user: str | None, explain: bool = False) -> Plan:
    """Gives a prediction for `verdict_of`. It has no id, so the daemon keeps nothing of the message."""
    request = {"op": "predict", "model": model, "x": as_sample(message), "user": user, "top": _TOP}
    if explain:
        with suppress(Unsupported):
            return (yield from with_model({**request, "explain": True}))
    return (yield from with_model(request))


def with_model(request: dict[str, Any]) -> Plan:
    with suppress(UnknownModel):
        return (yield request)
    # Somebody else may have made it meanwhile, with other plugins.
    with suppress(Conflict):
        yield {"op": "create", "model": request["model"], **_NEW_MODEL}
    return (yield request)
