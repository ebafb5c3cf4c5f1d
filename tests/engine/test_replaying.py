"""A replay joins small rows, and must still give the very model that learned them one by one."""

import numpy as np
import pytest
from msgspec.structs import replace

from onlearn.engine.runtime.replay import rebuild


@pytest.mark.parametrize("task", ["classify", "regress"])
def test_late_labels_replay_to_the_same_bytes(rig, task):
    random = np.random.default_rng(0)
    rig("create", "m", extractor="vector", learner="widrow_hoff", task=task)
    for number in range(60):
        # New labels keep coming, and are soon predicted.
        y = int(number // 15 + random.integers(2))
        x = (np.eye(5)[y] + random.normal(size=5) / 10).tolist()
        if number % 4:
            rig("predict", "m", x=x, id=str(number))
            rig("feedback", "m", id=str(number), y=y)
        else:
            rig("learn", "m", x=x, y=y)
    with rig.engine.handle("m").read() as access:
        replayed = rebuild(rig.store, rig.registry, replace(access.record, snapshots=()))
        assert b"".join(replayed.save(0)) == b"".join(access.model.save(0))
