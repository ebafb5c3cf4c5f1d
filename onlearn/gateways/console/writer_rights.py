"""What a writer's token may send, and what it is told.

Both are lists of what is allowed, so an operation or a field that is added later is closed to writers.
"""

from hashlib import blake2b
from typing import Any, NamedTuple

from onlearn.client.tokens import Claims
from onlearn.gateways.console.allowance import Effort
from onlearn.gateways.console.replies import Reply
from onlearn.protocol.errors import Forbidden, Invalid, OnlearnError, TooLarge


class Right(NamedTuple):
    fields: frozenset[str]
    # Beside that of any request.
    effort: Effort | None = None


def _right(fields: str, effort: Effort | None = None) -> Right:
    return Right(frozenset(f"op ref once model user {fields}".split()), effort)


# Left out on purpose: `explain` shows others' examples. `default` is a lesson for whichever model has the
# name by then. `weight` and `columns` change what all users share. A `forget` of less than the whole user
# replays everyone's history while their lessons wait, and with `rebuild` gives up their trimmed ones.
_ASKING = "top among losses pattern before box"
RIGHTS = {
    "predict": _right(f"x id if_version overtake {_ASKING}"),
    "predict_many": _right(f"xs overtake {_ASKING}"),
    "append": _right(f"x id at overtake {_ASKING}"),
    "learn": _right(f"x y id {_ASKING}", Effort.LESSONS),
    "learn_many": _right(f"xs ys ids {_ASKING}", Effort.LESSONS),
    "feedback": _right(f"id y if_version {_ASKING}", Effort.LESSONS),
    "feedback_many": _right("ids ys", Effort.LESSONS),
    "discard": _right("id if_version"),
    "held": _right("id limit", Effort.LISTINGS),
    "history": _right("ids label after until since before limit", Effort.LISTINGS),
    "forget": _right("dry_run", Effort.ERASURES),
}
TEACHING = frozenset(op for op, right in RIGHTS.items() if right.effort is Effort.LESSONS)

_MOST_SAMPLES = 100
_TOLD_OF_FORGET = ("forgotten", "held", "complete", "duplicate")
# The others' messages may name files, sockets and plugins.
_TOLD_ERRORS = {"invalid", "forbidden", "too_large", "unsupported", "conflict", "unknown_id", "busy"}


def as_writer(claims: Claims, fields: dict[str, Any]) -> dict[str, Any]:
    """The request as the daemon is to get it. Whether a model exists plays no part."""
    if (right := RIGHTS.get(op := fields["op"])) is None:
        raise Forbidden(f"a writer's token may send only {', '.join(RIGHTS)}")
    given = {name: value for name, value in fields.items() if value is not None or name in ("x", "y")}
    if others := sorted(given.keys() - right.fields):
        raise Forbidden(f"a writer's token may not send `{op}` with {others[0][:64]!r}")
    if given.get("model") not in claims.models:
        raise Forbidden(f"this writer's token reaches only the models {', '.join(map(repr, claims.models))}")
    if given.setdefault("user", claims.sub) != claims.sub:
        raise Forbidden("`user` comes from the writer's token; leave it out")
    if once := given.get("once"):
        # Or one writer could use up another's numbers, whose changes would then pass for duplicates.
        client = blake2b(ascii((claims.sub, once[0])).encode(), digest_size=16).hexdigest()
        given["once"] = [f"writer:{client}", once[1]]
    return given


def samples_in(fields: dict[str, Any]) -> int:
    columns = [fields[name] for name in ("xs", "ys") if name in fields]
    if any(type(column) is not list for column in columns):
        raise Invalid("with a writer's token, `xs` and `ys` must be lists")
    if (count := max([1, *map(len, columns)])) > _MOST_SAMPLES:
        raise TooLarge(f"a writer may send {_MOST_SAMPLES} samples at once; send a smaller batch")
    return count


def told_reply(op: str, reply: Reply) -> Reply:
    if op == "forget":
        return {name: reply[name] for name in _TOLD_OF_FORGET if name in reply}
    if op == "history":
        return {**reply, "samples": [{**lesson, "key": None} for lesson in reply["samples"]]}
    return reply


def told_error(error: OnlearnError) -> OnlearnError:
    if error.code in _TOLD_ERRORS:
        return error
    return type(error)(f"the model cannot do this now ({error.code}); its operator can see why")
