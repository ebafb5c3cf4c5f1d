"""Tells the operator how to give a mail model of an earlier release the present rules.

The daemon does not do it unasked. The stored weights rest on the old features, so only a model that is
taught again can have the new ones. That changes its verdicts, and drops the lessons that left the history.
"""

import json
import shlex
from contextlib import suppress

from onlearn.sdk.registry import Registry
from onlearn.store.records import ModelRecord


def way_to_present_rules(registry: Registry, record: ModelRecord) -> str | None:
    """None if it has them. A follower is no concern until it takes its leader's place."""
    spec, name = record.spec, record.name
    extractor = registry.extractors.get(spec.extractor.name)
    if extractor is None or extractor.sample_type != "message" or name is None or record.leader is not None:
        return None
    flags = []
    for flag, plugin, stored in (
        ("--extractor", extractor, spec.extractor),
        ("--learner", registry.learners.get(spec.learner.name), spec.learner),
    ):
        # A plugin that raises is reported when its model is loaded.
        with suppress(Exception):
            # The settings that an upgrade adds are what keeps the old rules.
            if (
                plugin
                and stored.version < plugin.version
                and plugin.upgrade_settings(stored.version, dict(stored.settings)) != stored.settings
            ):
                flags += [flag, json.dumps({"name": stored.name, **stored.settings}, separators=(",", ":"))]
    if not flags:
        return None
    other = f"upgrade-{record.id}"
    commands = (
        ["fork", name, other, *flags, "--follow"],
        ["rename", other, name, "--swap"],
        ["drop", other, "--yes"],
    )
    loss = (
        " Its oldest lessons have left the history, so teach those again afterwards." if record.base else ""
    )
    return (
        f"it keeps the rules of an earlier release, under which disguised spam passes more easily.{loss} "
        f"To teach its history by the present rules, run: "
        + " && ".join(shlex.join(["onlearn", *command]) for command in commands)
    )
