import pytest

from onlearn.protocol.errors import Unsupported

FIELDS = {
    "among": (["a"], {"classify", "transcribe"}),
    "losses": ([["act", "a", 1.0]], {"classify"}),
    "interval": (0.9, {"regress"}),
    "pattern": ("[0-9]+", {"transcribe"}),
    "before": ("the", {"transcribe"}),
    "false_alarms": (0.1, {"anomaly"}),
}


@pytest.mark.parametrize("task", ["classify", "regress", "transcribe", "anomaly", "cluster"])
def test_a_task_takes_its_own_fields_and_refuses_the_others(rig, task):
    extractor, x = ("ink_line", [[[0, 0], [1, 9]]]) if task == "transcribe" else ("vector", [0.0])
    rig("create", "m", extractor=extractor, task=task)
    for field, (value, tasks) in FIELDS.items():
        if task in tasks:
            rig("predict", "m", x=x, **{field: value})
        else:
            with pytest.raises(Unsupported, match=field):
                rig("predict", "m", x=x, **{field: value})
