import io
import pickle
import random

import numpy as np
import pytest
from msgspec.structs import replace

from onlearn.protocol.errors import Conflict, Invalid, TooLarge, UnknownPlugin
from onlearn.protocol.limits import Limits
from onlearn.store.archive import open_archive, write_archive
from onlearn.store.draft import Contents
from onlearn.store.rows import Row
from onlearn.store.state_format import decode_state, encode_state
from onlearn.store.targets import NO_TARGET, Targets
from tests.support.courses import BUILT_IN, course_for
from tests.support.rig import Rig, export, import_


def exported(rig, learner="widrow_hoff"):
    course = course_for(learner)
    rig("create", "m", **course.plugins, history={"samples": 60}, losses=[["keep", course.labels[0], 2]])
    for number, batch in enumerate(course.batches(3)):
        rig("learn_many", "m", **batch)
        if number == 4:
            rig("snapshot", "m")
    rig("predict", "m", x=course.x([1, 2, 3, 4]), id="waiting")
    return export(rig, "m")


def forged(data, change):
    """An archive with good checksums and changed contents."""
    read = open_archive(io.BytesIO(data), len(data), Limits())
    snapshots = [(seq, [bytes(pieces[0])]) for seq, pieces in read.snapshots]
    layers = list(read.layers)
    contents = Contents(read.summary, snapshots, list(read.rows), list(read.held), layers)
    change(contents)
    file = io.BytesIO()
    write_archive(file, contents)
    return file.getvalue()


def assert_absent(rig):
    rig.chores()
    assert len(rig.store.catalog.records) == len(list((rig.folder / "snapshots").iterdir())) == 1


@pytest.mark.parametrize("learner", BUILT_IN)
def test_a_model_arrives_whole_in_another_daemon(rig, tmp_path, learner):
    data = exported(rig, learner)
    with Rig(tmp_path / "other") as other:
        import_(other, "m", data)
        other.restart()
        for op in ("history", "held", "describe"):
            assert other(op, "m") | {"memory": 0} == rig(op, "m") | {"memory": 0}
        for each in (rig, other):
            each("forget", "m", user="bob")
        assert course_for(learner).behaviour(other, "m") == course_for(learner).behaviour(rig, "m")


def test_a_large_model_goes_in_pieces_that_may_be_repeated(rig):
    rig("create", "m", extractor="vector", learner="widrow_hoff")
    rig("learn_many", "m", xs=np.random.default_rng(0).random((3000, 400)), ys=np.arange(3000) % 2)
    first = rig("export", "m")
    rig("learn", "m", x=[0] * 400, y=1)
    data = first["data"]
    while len(data) < first["size"]:
        again = [rig("export", "m", transfer=first["transfer"], offset=len(data))["data"] for _ in range(2)]
        data += again[1]
    middle = len(data) // 2
    for _ in range(2):
        assert rig("import", "copy", transfer="t", data=data[:middle]) == {"received": middle}
    with pytest.raises(Conflict, match=str(middle)):
        rig("import", "copy", transfer="t", offset=middle + 1, data=b"")
    assert [entry["model"] for entry in rig("models")["models"]] == ["m"]
    assert rig("import", "copy", transfer="t", offset=middle, data=data[middle:], last=True)["seq"] == 3000

    rig("rollback", "m", to=5)
    with pytest.raises(Conflict, match="forget"):
        rig("export", "m", transfer=first["transfer"], offset=0)


def test_a_damaged_or_foreign_file_is_refused_and_leaves_nothing(rig):
    data, chance = exported(rig), random.Random(0)
    files = [b"", pickle.dumps(print), data + b"!", data[:-1], data[: len(data) // 2]]
    for at in [*range(40), *chance.sample(range(len(data)), 40)]:
        files.append(data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1 :])
    for file in files:
        with pytest.raises(Invalid, match="cannot be imported"):
            import_(rig, "copy", file)
    assert_absent(rig)


def arrays_in(node, path=()):
    if isinstance(node, np.ndarray):
        yield path
    elif isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield from arrays_in(node[key], (*path, key))


@pytest.mark.parametrize("learner", BUILT_IN)
def test_state_of_the_wrong_shape_never_reaches_a_kernel(rig, learner):
    data = exported(rig, learner)
    base = []
    forged(data, lambda contents: base.append(contents.snapshots[0][1][0]))
    paths = list(arrays_in(decode_state(base[0])))
    assert len(paths) > 8
    # An ensemble's members are all alike, so one of each kind of array is enough.
    for path in {tuple(step for step in path if type(step) is str): path for path in paths}.values():

        def reshape(contents, path=path):
            node = state = decode_state(base[0])
            for step in path[:-1]:
                node = node[step]
            node[path[-1]] = node[path[-1]][None]
            contents.snapshots[0] = contents.snapshots[0][0], encode_state(state)

        with pytest.raises(Invalid):
            import_(rig, "copy", forged(data, reshape))
    assert_absent(rig)


def with_lessons(**fields):
    def change(contents):
        row = contents.rows[0]
        contents.rows[0] = Row.of(row.after, row.seq, row.time, replace(row.lessons(), **fields))

    return change


def with_targets(**fields):
    return lambda contents: with_lessons(targets=replace(contents.rows[0].lessons().targets, **fields))(
        contents
    )


def with_learner(**fields):
    def change(contents):
        spec = contents.summary.spec
        contents.summary = replace(
            contents.summary, spec=replace(spec, learner=replace(spec.learner, **fields))
        )

    return change


@pytest.mark.parametrize(
    ("change", "error"),
    [
        (lambda contents: contents.rows.pop(1), Invalid),
        (lambda contents: contents.snapshots.pop(0), Invalid),
        (lambda contents: contents.held.append(contents.held[0]), Invalid),
        (with_targets(codes=np.full(25, 7, np.int32)), Invalid),
        (with_lessons(targets=Targets.of([None] * 25)), Invalid),
        (with_lessons(targets=Targets.of([NO_TARGET] * 25)), Invalid),
        (with_lessons(targets=Targets.of([1.5] * 25)), Invalid),
        (with_targets(offsets=[0, 25]), Invalid),
        (with_targets(names=["new", "new", "new"]), Invalid),
        (with_targets(names=["ant", 1, True]), Invalid),
        (
            with_lessons(replaced=Targets.of(["new"] * 25), replaced_weights=np.ones(25)),
            Invalid,
        ),
        (with_lessons(weights=np.full(25, np.inf)), Invalid),
        (with_lessons(xs=np.zeros((25, 9))), Invalid),
        (with_lessons(xs=np.zeros((2, 4))), Invalid),
        (with_learner(name="../../os.system"), UnknownPlugin),
        (with_learner(version=99), Invalid),
        (with_learner(settings={"path": "/etc"}), Invalid),
    ],
)
def test_forged_contents_are_refused(rig, change, error):
    data = exported(rig)
    with pytest.raises(error):
        import_(rig, "copy", forged(data, change))
    assert_absent(rig)


@pytest.mark.parametrize(
    "limit", [{"import_bytes": 1000}, {"model_bytes": 5000}, {"labels": 2}, {"stored_values": 20}]
)
def test_an_import_is_bounded(rig, tmp_path, limit):
    data = exported(rig)
    with Rig(tmp_path / "small", limits=Limits(**limit)) as small:
        with pytest.raises(TooLarge):
            import_(small, "m", data)
        assert small("models")["models"] == []


@pytest.mark.parametrize(
    ("change", "error"),
    [
        (lambda state: state.update(learned=-5), Invalid),
        (lambda state: state["labels"].update(names=["\ud800", "b", "c"]), Invalid),
        (lambda state: state.update(padding=[None] * 1_100_000), TooLarge),
    ],
)
def test_forged_plain_values_in_a_snapshot_are_refused(rig, change, error):
    def in_base(contents):
        seq, (data,) = contents.snapshots[0]
        change(state := decode_state(data))
        contents.snapshots[0] = seq, encode_state(state)

    with pytest.raises(error):
        import_(rig, "copy", forged(exported(rig), in_base))
    assert_absent(rig)
