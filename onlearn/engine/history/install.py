"""Installs an exported model that may come from anyone. It is named only once all of it proves good."""

from typing import IO

from msgspec.structs import replace

from onlearn.engine.model.specs import new_model
from onlearn.engine.runtime.engine import Engine
from onlearn.engine.runtime.replay import rebuild
from onlearn.engine.runtime.saving import unsaved_layers
from onlearn.protocol.errors import Invalid, PluginFailed, TooLarge, Unavailable, UnknownPlugin
from onlearn.store.archive import open_archive
from onlearn.store.draft import Draft
from onlearn.store.errors import Damaged
from onlearn.store.receipts import Once
from onlearn.store.records import ModelRecord


def install(engine: Engine, file: IO[bytes], size: int, name: str, once: Once | None) -> ModelRecord:
    store, registry, limits = engine.store, engine.registry, engine.limits
    try:
        contents = open_archive(file, size, limits)
        summary = contents.summary
        for (kind, classes), plugin in zip(
            registry.by_kind.items(), (summary.spec.extractor, summary.spec.learner), strict=True
        ):
            if plugin.name not in classes:
                raise UnknownPlugin(f"the model needs the {kind} {plugin.name!r}; install it first")
        new_model(registry, limits, summary.spec).task.check_losses(summary.options.losses)
        with Draft(store, summary) as draft:
            draft.fill(contents)
            record = engine.catalog.records[draft.model]
            # The whole history must replay, or a later `forget` would fail.
            from_base = replace(
                record, snapshots=tuple(file for file in record.snapshots if file.seq == record.base)
            )
            model = rebuild(store, registry, from_base, limits=limits)
            if from_base != record:
                model = rebuild(store, registry, record, limits=limits)
            if model.memory() > limits.model_bytes or model.task.outputs > limits.labels:
                raise TooLarge("the model is past this daemon's limit on memory or labels")
            pieces = model.save(record.base)
            # Rows that each replay may still leave a state that cannot be loaded.
            new_model(registry, limits, summary.spec).restore(b"".join(pieces))
            if model.users:
                _check_layers(engine, record)
            elif record.layers:
                raise Damaged("it has users' layers, and its learner has none")
            # A converted one is saved when it is first used, together with its base.
            if not (model.users and model.is_converted):
                draft.add_snapshot(model.seq, pieces, unsaved_layers(model, record.base))
            draft.publish(name, once, learned=model.learned)
    except (Damaged, Unavailable, PluginFailed) as problem:
        raise Invalid(f"the file cannot be imported: {problem}") from None
    return engine.catalog.records[draft.model]


def _check_layers(engine: Engine, record: ModelRecord) -> None:
    for file in record.snapshots if record.layers else ():
        model = rebuild(engine.store, engine.registry, record, file.seq)
        if model.is_converted or not model.users:
            raise Damaged("it has users' layers, and a snapshot from before those")
        for user in model.users.all():
            model.users.part(user)
