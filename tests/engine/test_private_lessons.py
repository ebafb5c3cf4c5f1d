"""Users' private parts: what others see of them, and that paging and undoing them is exact."""

import gc
import io
import random
import weakref
from dataclasses import dataclass

import pytest
from msgspec.structs import replace

from onlearn.cluster.copying import copy_data
from onlearn.engine.model import users
from onlearn.engine.model.part import ModelPart
from onlearn.protocol.errors import Invalid, TooLarge, Unavailable
from onlearn.protocol.limits import Limits
from onlearn.store.archive import open_archive, write_archive
from onlearn.store.disk import Disk
from onlearn.store.reader import Reader
from tests.cluster.local import onlearn
from tests.support.daemons import asker
from tests.support.rig import Rig, export, files_holding, import_

USERS = ["ann", "bob", "cy", "dee"]
PROBES = [[0.1 * at, 0.9 - 0.2 * at, at % 2] for at in range(4)]


def create(rig, name="m", history=None, **settings):
    rig("create", name, extractor="vector", learner={"name": "nearest_hull", **settings}, history=history)


def teach(rig, user, labels, name="m", seed=0, **fields):
    chance = random.Random(f"{user} {seed}")
    xs = [[chance.random() for _ in range(3)] for _ in labels]
    rig("learn_many", name, xs=xs, ys=list(labels), user=user, **fields)
    return xs


def answers(rig, user, name="m"):
    return rig("predict_many", name, xs=PROBES, top=100, user=user)


def knowledge(rig, name, scored=True):
    described = {user: rig("describe", name, user=user) for user in (None, *USERS)}
    for about in () if scored else described.values():
        del about["metrics"]
        about.get("own", {}).pop("metrics", None)
    return {
        user: (answers(rig, user, name), *map(about.get, ("labels", "learned", "metrics", "users", "own")))
        for user, about in described.items()
    }


def layer_files(rig):
    return set((rig.folder / "layers").rglob("*.layer"))


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path / "data", limits=Limits(labels=12)) as rig:
        yield rig


@pytest.fixture
def cramped(monkeypatch):
    """Only one user's part fits in memory."""
    monkeypatch.setattr(users, "MOST_BYTES", 1)


@pytest.mark.parametrize("shared", ["", "abcabcabc"])
def test_nobody_can_tell_what_other_users_have_taught(rig, shared):
    for name in ("m", "quiet"):
        create(rig, name, capacity=9)
        if name == "m":
            rig("learn", name, x=PROBES[0], y="secret" if shared == "" else "b", user="ann", weight=900)
        teach(rig, None, shared, name)
        teach(rig, "bob", ["a", "y", "z", "y"], name, ids=list("1234"))
        for number in range(30 if name == "m" else 0):
            teach(rig, f"user {number}", ["a", "z", "y", f"own {number}"] * 2, ids=list("12345678"))
        teach(rig, None, "da", name, seed=1, weights=[1, 5000])
    for user in (None, "newcomer", "bob"):
        assert answers(rig, user) == answers(rig, user, "quiet")
        asked = {"x": PROBES[1], "user": user, "id": "held", "among": ["a", "z", "own 1"]}
        assert rig("predict", "m", **asked) == rig("predict", "quiet", **asked)
        seen = [rig("describe", name, user=user) for name in ("m", "quiet")]
        assert [seen[0].get(field) for field in ("labels", "own")] == [
            seen[1].get(field) for field in ("labels", "own")
        ]
        assert "own 1" not in repr([seen, rig("inspect", "m")])
    assert rig("describe", "m")["users"] == 32


def test_a_first_private_lesson_settles_neither_the_width_nor_the_kind_of_label(rig):
    create(rig)
    rig("learn", "m", x=[1, 2], y=7, user="ann")
    rig("learn", "m", x=PROBES[0], y=True, user="bob", id="1")
    with pytest.raises(Invalid, match="takes 2 numbers"):
        rig("learn", "m", x=PROBES[0], y=7, user="ann")
    teach(rig, None, [2])
    with pytest.raises(Invalid, match="another kind"):
        teach(rig, "bob", [1])
    teach(rig, None, [1])
    rig.restart(crash=False)
    assert rig("predict", "m", x=PROBES[0], user="bob")["label"] is True
    assert rig("feedback", "m", id="1", y=1, user="bob")["corrected"]
    assert [type(label) for label, _ in rig("predict", "m", x=PROBES[0], user="bob")["scores"]] == [int, int]


def test_a_user_has_a_quota_of_labels_in_which_a_correction_makes_room(rig):
    create(rig, user_labels=3)
    teach(rig, "ann", "abc", ids=list("123"))
    with pytest.raises(TooLarge, match="3 different labels"):
        teach(rig, "ann", "ad")
    teach(rig, "ann", "a", seed=1)
    teach(rig, "bob", "def")
    rig("feedback", "m", id="3", y="d", user="ann")
    assert rig("describe", "m", user="ann")["own"]["labels"] == [["a", 2], ["b", 1], ["d", 1]]


def test_a_private_label_that_becomes_shared_is_one_label(rig):
    create(rig)
    (x, _) = teach(rig, "ann", "xy", ids=["1", "2"])
    rig("predict", "m", x=x, user="ann", id="held")
    rig("snapshot", "m")
    teach(rig, None, "ayb")
    assert sorted(label for label, _ in answers(rig, "ann")["scores"][0]) == list("abxy")
    assert rig("feedback", "m", id="2", y="y", user="ann")["duplicate"]
    assert rig("feedback", "m", id="held", y="x", user="ann")["label"] == "x"
    assert [each["predicted"] for each in rig("history", "m", user="ann")["samples"]] == [None, "x", "x"]


def test_the_sums_of_the_metrics_count_private_lessons_as_they_count_shared_ones(rig):
    for name, user in (("private", "ann"), ("shared", None)):
        create(rig, name)
        rig("learn", name, x=[0.0], y="a", user=user)
        rig("learn_many", name, xs=[[1.0], [0.1], [0.9], [0.2]], ys=list("babb"), ids=list("1234"), user=user)
        rig("feedback", name, id="4", y="a", user=user)
    private, shared = (rig("describe", name)["metrics"] for name in ("private", "shared"))
    assert (private["scored"], private["accuracy"]) == (shared["scored"], shared["accuracy"]) == (5, 0.6)
    assert private["log_loss"] == pytest.approx(shared["log_loss"], abs=1e-3)


def test_a_snapshot_writes_only_the_users_who_have_taught_since_the_last(rig):
    create(rig)
    for user in USERS:
        teach(rig, user, "ab")
    rig("snapshot", "m")
    first = layer_files(rig)
    for seed in range(5):
        teach(rig, "ann", "a", seed=seed)
        answers(rig, "bob"), answers(rig, "newcomer")
        rig("snapshot", "m")
    assert (len(first), len(first & layer_files(rig)), len(layer_files(rig))) == (4, 3, 5)
    rig("drop", "m")
    rig.chores()
    assert not list((rig.folder / "layers").iterdir())


def test_memory_follows_the_active_users(rig, monkeypatch):
    monkeypatch.setattr(users, "MOST_BYTES", 100_000)
    create(rig)
    for number in range(60):
        teach(rig, str(number), "ab")
    assert rig("describe", "m")["memory"] < 200_000
    rig.restart(crash=False)
    idle = rig("describe", "m")["memory"]
    assert answers(rig, "0")["labels"][0] in "ab"
    assert idle < rig("describe", "m")["memory"] < idle + 20_000


@pytest.mark.parametrize("history", [None, {"samples": 30}])
def test_a_user_is_listed_and_forgotten_without_a_replay_or_a_look_at_the_others(
    rig, monkeypatch, cramped, history
):
    create(rig, history=history)
    rig("fork", "m", to="follower", follow=True)
    for seed in range(3):
        teach(rig, "annabelle", ["zugzwang"], seed=seed, ids=[f"annabelle {seed}"])
        teach(rig, None, "ab" * 10, seed=seed)
        teach(rig, "bob", "ab" * 5, seed=seed)
        rig("snapshot", "m"), rig("snapshot", "follower")
    rig("predict", "m", x=PROBES[0], user="annabelle", id="held")
    before, read, stored_rows = answers(rig, "bob"), [], Reader.stored_rows

    def noting(*args, **options):
        for head, row in stored_rows(*args, **options):
            read.append(row.samples)
            yield head, row

    with monkeypatch.context() as patched:
        patched.delattr(ModelPart, "apply")
        patched.setattr(Reader, "stored_rows", noting)
        listed = rig("history", "m", user="annabelle")["samples"]
        reply = rig("forget", "m", user="annabelle")
    assert len(listed) == reply["forgotten"] == (1 if history else 3)
    assert (reply["complete"], reply["held"], "detached" in reply) == (True, 1, False)
    assert set(read) <= {1}
    assert not files_holding(rig.folder, "zugzwang", "annabelle")
    for _ in range(2):
        for name in ("m", "follower"):
            assert answers(rig, "annabelle", name) == answers(rig, None)
            assert answers(rig, "bob", name) == before
            assert [rig("describe", name)[field] for field in ("learned", "users")] == [90, 1]
        rig.restart()


def test_trimmed_private_lessons_may_remain_after_a_forget_of_their_label(rig):
    create(rig, history={"samples": 0})
    teach(rig, "ann", "x")
    rig("snapshot", "m")
    assert rig("forget", "m", label="x")["remains"] == "maybe"
    assert rig("forget", "m", label="x", user="ann")["remains"] == "maybe"
    assert rig("forget", "m", label="x", user="bob")["complete"]
    assert rig("forget", "m", label="x", rebuild=True)["complete"]
    assert answers(rig, "ann")["labels"] == [None] * 4 and not layer_files(rig)


def test_forgetting_a_user_scrubs_the_shelves_of_that_users_discarded_samples_and_no_others(rig):
    create(rig)
    rig("forget", "m", user="nobody")
    for user in ("ann", "bob"):
        rig("predict", "m", x=PROBES[0], user=user, id="zugzwang")
        rig("history", "m")
    rig("discard", "m", user="ann", id="zugzwang")
    rig("forget", "m", user="cy")
    assert len(rig.store.reader.unscrubbed()) == 1
    rig("forget", "m", user="ann")
    assert not rig.store.reader.unscrubbed()
    rig("discard", "m", user="bob", id="zugzwang")
    # Whose they were is known only in memory.
    rig.restart()
    rig("forget", "m", user="cy")
    assert not rig.store.reader.unscrubbed() and not files_holding(rig.folder, "zugzwang")


def test_a_model_that_leaves_memory_takes_its_users_along_at_once(rig):
    create(rig)
    teach(rig, "ann", "ab")
    handle = rig.engine.handle("m")
    with handle.read() as access:
        part = weakref.ref(access.model.of("ann"))
    gc.disable()
    try:
        handle.evict()
        assert part() is None
    finally:
        gc.enable()


def test_a_shards_copy_and_a_challenger_have_the_users(rig, tmp_path, cramped):
    create(rig)
    for user in (None, *USERS):
        teach(rig, user, ["a", f"of {user}"])
    rig("snapshot", "m")
    rig("fork", "m", to="challenger", learner={"name": "nearest_hull", "user_labels": 9})
    copy_data(rig.folder, tmp_path / "copy", in_use=True)
    with Rig(tmp_path / "copy") as copy:
        assert knowledge(copy, "m") == knowledge(copy, "challenger") == knowledge(rig, "m")


def test_a_backup_has_the_trimmed_lessons_of_users(onlearn_daemon, onlearn_client, tmp_path):
    create(ask := asker(onlearn_client), history={"samples": 2})
    for user in USERS:
        teach(ask, user, ["a", f"of {user}"])
        ask("snapshot", "m")
    onlearn("backup", tmp_path / "backup.zip", "--connect", onlearn_daemon.endpoint)
    onlearn("restore", tmp_path / "backup.zip", "--data", tmp_path / "restored")
    onlearn("check", "--data", tmp_path / "restored")
    with Rig(tmp_path / "restored") as restored:
        assert restored("describe", "m")["oldest"] >= 4
        assert knowledge(restored, "m") == knowledge(ask, "m")


class FailingDisk(Disk):
    """Fails the file operation with a given number."""

    countdown = -1

    def _count(self):
        self.countdown -= 1
        if self.countdown == -1:
            raise OSError(5, "failed")

    def write(self, path, pieces):
        super().write(path, pieces)
        self._count()

    def sync(self, path):
        self._count()

    def remove(self, path):
        self._count()
        super().remove(path)


@pytest.mark.parametrize("crash", [False, True])
def test_a_forgotten_users_layers_leave_whichever_file_operation_failed_before(tmp_path, crash):
    for failing in range(100):
        with Rig(tmp_path / str(failing), disk := FailingDisk()) as rig:
            create(rig)
            for seed in range(2):
                teach(rig, "ann", ["zugzwang"], seed=seed), teach(rig, "bob", "ab", seed=seed)
                rig("snapshot", "m")
            teach(rig, "ann", ["zugzwang"], seed=2)
            before, disk.countdown = answers(rig, "bob"), failing
            for op, fields in (("snapshot", {}), ("forget", {"user": "ann"})):
                rig.reply(rig.send(op, model="m", **fields))
            has_failed, disk.countdown = disk.countdown < 0, -1
            if crash:
                rig.restart()
            assert rig("forget", "m", user="ann")["complete"]
            assert not files_holding(rig.folder, "zugzwang")
            assert answers(rig, "bob") == before and answers(rig, "ann")["labels"] == [None] * 4
        if not has_failed:
            break
    assert 8 < failing < 99


@pytest.mark.parametrize("history", [None, {"samples": 0}])
def test_a_damaged_layer_is_noticed_and_costs_at_most_its_users_trimmed_lessons(rig, history):
    create(rig, history=history)
    teach(rig, "ann", ["zugzwang"]), teach(rig, "bob", "ab")
    rig("snapshot", "m")
    before = knowledge(rig, "m")
    rig.restart()
    (path,) = (path for path in layer_files(rig) if b"zugzwang" in path.read_bytes())
    path.write_bytes(path.read_bytes().replace(b"zug", b"bug"))
    with pytest.raises(Unavailable, match="layer"):
        answers(rig, "ann")
    reply = rig("rescue", "m")
    assert answers(rig, "bob") == before["bob"][0]
    assert ("1 user" in repr(reply["problems"])) == bool(history)
    assert answers(rig, "ann") == (answers(rig, None) if history else before["ann"][0])


@pytest.mark.parametrize(
    "forge",
    [
        lambda layer: [layer, layer],
        lambda layer: [replace(layer, since=1)],
        lambda layer: [replace(layer, tally=[9, 0, 0, 0, 0])],
        lambda layer: [replace(layer, tally=[2])],
        lambda layer: [replace(layer, data=layer.data[:-1])],
        lambda layer: [replace(layer, data=layer.data.replace(b'"first_own": 0', b'"first_own": 9'))],
        lambda layer: [replace(layer, data=layer.data.replace(b'["a", "b"]', b'["a"     ]'))],
        lambda layer: [replace(layer, data=layer.data.replace(b'["a", "b"]', b'["a", {} ]'))],
    ],
)
def test_an_export_with_a_forged_layer_is_refused(rig, forge):
    create(rig)
    teach(rig, "ann", "ab")
    rig("snapshot", "m")
    contents = open_archive(io.BytesIO(data := export(rig, "m")), len(data), Limits())
    contents.snapshots = list(contents.snapshots)
    contents.layers = forge(*contents.layers)
    write_archive(forged := io.BytesIO(), contents)
    with pytest.raises(Invalid, match="cannot be imported"):
        import_(rig, "copy", forged.getvalue())


@dataclass
class Lesson:
    seq: int
    op: str
    fields: dict


@pytest.mark.parametrize("seed", range(4))
def test_after_any_operations_a_model_is_one_that_had_only_the_remaining_lessons(tmp_path, monkeypatch, seed):
    chance, lessons, settings = random.Random(seed), [], {"capacity": 12, "user_capacity": 6}
    monkeypatch.setattr(users, "MOST_BYTES", 1 if seed % 3 else users.MOST_BYTES)

    def in_history():
        oldest = rig("describe", "m")["oldest"]
        return [each for each in lessons if each.seq > oldest and each.op == "learn"]

    def take(op, **fields):
        if not (reply := rig(op, "m", **fields)).get("duplicate"):
            lessons.append(Lesson(reply["seq"], op, fields))

    def learn():
        x, user = [chance.random() for _ in range(3)], chance.choice([None, *USERS])
        take("learn", x=x, y=chance.choice("abcdefghijklmnop"), user=user, id=str(chance.random()))

    def correct():
        for each in chance.sample(old := in_history(), min(len(old), 1)):
            take("feedback", y=chance.choice([None, *"abqr"]), user=each.fields["user"], id=each.fields["id"])

    def forget_user():
        user = chance.choice(USERS)
        assert rig("forget", "m", user=user)["complete"]
        lessons[:] = [each for each in lessons if each.fields["user"] != user]

    def forget_id():
        for each in in_history()[-3:][:1]:
            rig("forget", "m", user=each.fields["user"], ids=[each.fields["id"]])
            lessons[:] = [other for other in lessons if other.fields["id"] != each.fields["id"]]

    def rollback():
        about = rig("describe", "m")
        rig("rollback", "m", to=(to := max(about["oldest"], about["seq"] - chance.randrange(6))))
        lessons[:] = [each for each in lessons if each.seq <= to]

    def copy():
        rig("fork", "m", to="copy") if chance.random() < 0.5 else import_(rig, "copy", export(rig, "m"))
        rig("drop", "m"), rig("drop", "follower")
        rig("rename", "copy", to="m")
        follow()

    def follow():
        rig("fork", "m", to="follower", follow=True)
        # It would trim in its own time, and then take a correction for a first lesson.
        rig("configure", "follower", history={"samples": 1000})

    def snapshot():
        rig("snapshot", "m")

    def restart():
        rig.restart(crash=chance.random() < 0.8)

    steps = {
        learn: 30,
        correct: 5,
        forget_user: 1,
        forget_id: 1,
        rollback: 1,
        copy: 1,
        snapshot: 5,
        restart: 2,
    }
    with Rig(tmp_path / "data") as rig:
        create(rig, history={"samples": 15} if seed % 2 else None, **settings)
        follow()
        for _ in range(3):
            for step in chance.choices(list(steps), list(steps.values()), k=60):
                step()
                answers(rig, chance.choice(USERS))
            create(rig, "twin", **settings)
            for each in lessons:
                rig(each.op, "twin", **each.fields)
            # A replay cannot score the correction of a lesson that has been trimmed since.
            expected = knowledge(rig, "twin", scored := not seed % 2)
            assert knowledge(rig, "m", scored) == expected
            assert knowledge(rig, "follower", scored) == expected
            rig("drop", "twin")
        rig.chores()
        assert len(layer_files(rig)) == sum(record.layers for record in rig.store.catalog.records.values())
