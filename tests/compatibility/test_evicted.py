"""A model of the first release gets back the examples that its users' lessons pushed out."""

import tarfile
from pathlib import Path
from random import Random

import pytest

from tests.compatibility.evicted import lessons
from tests.support.rig import Rig, export, files_holding, import_

PROBES = [lessons.sample(label, Random(1)) for label in (*lessons.LABELS, "zugzwang", "quixotic")]


@pytest.fixture
def rig(tmp_path):
    with tarfile.open(Path(lessons.__file__).with_name("folder.tar.xz")) as archive:
        archive.extraction_filter = lambda member, _: member
        archive.extractall(tmp_path)
    assert (tmp_path / "data" / "format").read_text().endswith("format 1\n")
    with Rig(tmp_path / "data") as rig:
        yield rig


def answers(rig, model, user):
    return rig("predict_many", model, xs=PROBES, user=user, top=10)


def test_with_its_whole_history_it_is_as_a_new_model_after_the_same_lessons(rig):
    rig("create", "new", extractor="vector", learner=rig("describe", "whole")["learner"])
    for lesson in (*lessons.shared_lessons(), *lessons.private_lessons(lessons.USERS)):
        rig("learn", "new", **lesson)
    for _ in range(2):
        assert answers(rig, "whole", "newcomer")["labels"][:4] == list(lessons.LABELS)
        for user in (None, *lessons.USERS):
            assert answers(rig, "whole", user) == answers(rig, "new", user)
        rig.chores()
        rig.restart()
    assert rig("feedback", "whole", id="a", y="a", user="user 3")["duplicate"]


@pytest.mark.parametrize("first", ["nothing", "snapshot", "import", "trim", "rollback"])
def test_trimmed_users_move_out_of_its_base_with_their_labels_and_can_be_forgotten(rig, first):
    rig("drop", "whole")
    if first == "import":
        import_(rig, "copy", export(rig, "trimmed"))
        rig("rename", "copy", to="trimmed", swap=True)
        rig("drop", "copy")
    elif first == "trim":
        rig("configure", "trimmed", history={"samples": 10})
    elif first == "rollback":
        rig("rollback", "trimmed", to=rig("describe", "trimmed")["seq"])
    elif first == "snapshot":
        rig("snapshot", "trimmed")
    rig.restart()
    shared, fifth = answers(rig, "trimmed", None), answers(rig, "trimmed", "user 5")
    assert shared["labels"][:4] == list(lessons.LABELS) and fifth["labels"][5] == "quixotic"
    assert answers(rig, "trimmed", "user 0")["labels"][4] == "zugzwang"
    about = rig("describe", "trimmed")
    assert (about["learned"], about["users"], "zugzwang" in repr(about)) == (34, 6, False)
    assert rig("forget", "trimmed", user="user 0")["complete"]
    rig.chores()
    assert not files_holding(rig.folder, "zugzwang")
    rig.restart()
    assert answers(rig, "trimmed", "user 0") == answers(rig, "trimmed", None) == shared
    assert answers(rig, "trimmed", "user 5") == fifth
