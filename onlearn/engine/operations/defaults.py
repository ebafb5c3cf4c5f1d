"""Default labels: what a held sample is taught as, once its days are over or the hold is full."""

from itertools import groupby

import structlog

from onlearn.engine.history.waiting import has_defaults_to_teach
from onlearn.engine.model.dedupe import BY_ID
from onlearn.engine.operations.apply import apply_lessons
from onlearn.engine.runtime.context import RequestContext
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.handle import ReadAccess, WriteAccess
from onlearn.protocol.errors import Invalid, PluginFailed, TooLarge, Unsupported
from onlearn.protocol.operations.samples import AskingRequest, HoldingRequest
from onlearn.protocol.requests import Target
from onlearn.sdk import Samples
from onlearn.store.held import HeldEntry, HeldSample
from onlearn.store.lessons import Lessons

log = structlog.get_logger()

# Predictions wait while these are learned.
_BATCH_SAMPLES, _BATCH_BYTES = 64, 256 << 10
_TURN_SECONDS = 0.25
# Past so many times its bounds, a hold is filling faster than the chore teaches it.
_MOST_OVERFLOW = 2


def checked_default(engine: Engine, access: ReadAccess, request: AskingRequest, xs: Samples) -> Target | None:
    """A label that could not be taught is refused now, and not in a month when nobody is listening."""
    if not isinstance(request, HoldingRequest) or request.default is None:
        return None
    if request.only_answers:
        raise Invalid("`default` is a label for a held sample; give the sample an id")
    if access.record.options.hold.days is None:
        raise Invalid("`default` is taught after the `hold` option's `days`; set those with `configure`")
    model = access.model
    try:
        targets = model.task.read_targets([request.default], nil=False)
    except (Invalid, TooLarge) as error:
        raise type(error)(f"`default` is taught as `y`: {error.message}") from None
    model.shared.check_user(Lessons(xs[:1], targets, request.user))
    if len(xs) and model.of(request.user).task.new_outputs(targets):
        model.admit(Lessons(xs[:1], targets, request.user), model.reader.features(xs[:1]), engine.limits)
    return request.default


def teach_defaults(engine: Engine, writer: WriteAccess) -> None:
    """For a while, so that the model's other lessons get their turn. The chore comes back for the rest."""
    deadline = engine.clock.elapsed() + _TURN_SECONDS
    while engine.clock.elapsed() < deadline and _teach_batch(engine, writer):
        pass
    writer.save_held()
    writer.await_commits()


def make_room(engine: Engine, request: HoldingRequest, context: RequestContext, samples: int) -> None:
    """Where the chore has fallen behind, a request first teaches as many defaults as it brings."""
    if request.default is None or (record := engine.catalog.named(request.model)) is None:
        return
    held, bounds = record.held, record.options.hold
    if held.samples <= _MOST_OVERFLOW * bounds.samples and held.bytes <= _MOST_OVERFLOW * bounds.bytes:
        return
    context.require_worker()
    with engine.handle(request.model).write() as writer:
        if (
            engine.store.committer.failing
            or not writer.handle.name
            or not has_defaults_to_teach(writer.record)
        ):
            return
        while samples > 0 and (taught := _teach_batch(engine, writer)):
            samples -= taught


def _teach_batch(engine: Engine, writer: WriteAccess) -> int:
    due = _next_batch(writer)
    for _, run in groupby(due, lambda held: (held[0].key, held[1].user, type(held[1].default))):
        _teach(engine, writer, list(run))
    return len(due)


def _next_batch(writer: WriteAccess) -> list[tuple[HeldEntry, HeldSample]]:
    due, room = [], _BATCH_BYTES
    with writer.handle.read() as access:
        for entry in access.held.due(access.record.options.hold.days):
            due.append((entry, access.held.read(entry)))
            if (room := room - entry.size) < 0 or len(due) == _BATCH_SAMPLES:
                break
    return due


def _teach(engine: Engine, writer: WriteAccess, run: list[tuple[HeldEntry, HeldSample]]) -> None:
    """The run has one key and one user."""
    try:
        with writer.edit() as access:
            # Since they were found due, some may have been discarded or held anew.
            samples = [sample for entry, sample in run if access.held.has(entry)]
            if not samples:
                return
            targets = access.model.task.read_targets([sample.default for sample in samples], nil=False)
            lessons = Lessons([BY_ID] * len(samples), targets, samples[0].user)
            lessons.ids = [sample.id for sample in samples]
            apply_lessons(engine, access, lessons, RequestContext(key=run[0][0].key), None)
            for entry, _ in run:
                access.held.give_up(entry)
    except (Invalid, TooLarge, Unsupported, PluginFailed) as error:
        if len(run) > 1:
            for held in run:
                _teach(engine, writer, [held])
            return
        with writer.handle.read() as reader:
            reader.held.give_up(run[0][0])
        log.warning("default_refused", model=writer.handle.name, cause=error.code)
