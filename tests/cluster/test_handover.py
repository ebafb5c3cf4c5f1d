"""A shard passes to a new generation, whatever its old daemon and other keepers do meanwhile."""

import itertools
from contextlib import suppress
from types import SimpleNamespace

import pytest

from onlearn.cluster import fence
from onlearn.cluster.errors import ClusterRefused, Superseded
from onlearn.cluster.generations import claim, generations, inherit, remove_older
from onlearn.protocol.errors import StorageFailed
from tests.cluster.steps import at_step
from tests.support.rig import Rig


class Ended(OSError):
    pass


@pytest.fixture(autouse=True)
def exits(monkeypatch):
    """The daemons run in this process, which a fence must not end."""
    statuses = []

    def end(status):
        statuses.append(status)
        raise Ended

    monkeypatch.setattr(fence, "os", SimpleNamespace(_exit=end))
    return statuses


def first_daemon(shard):
    shard.mkdir()
    own = claim(shard)
    own.data.mkdir()
    rig = Rig(own.data, fence.FencedDisk(own))
    rig("create", "m", extractor="vector", learner="ledger")
    rig("learn", "m", x=[1], y="a", id="saved")
    rig("snapshot", "m")
    rig("learn", "m", x=[2], y="b", id="logged", once=["client", 1])
    return rig


def take(shard):
    own = claim(shard)
    inherit(own)
    remove_older(own)
    return own


def lessons_in(generation):
    with Rig(generation.data) as rig:
        ids = [sample["id"] for sample in rig("history", "m")["samples"]]
        assert rig("describe", "m")["learned"] == len(ids)
        assert rig("learn", "m", x=[2], y="b", once=["client", 1]) == {"duplicate": True}
        return ids


def test_after_a_claim_the_old_daemon_ends_rather_than_acknowledge(tmp_path, exits):
    with first_daemon(tmp_path / "shard") as old:
        own = claim(tmp_path / "shard")
        inherit(own)
        assert not exits
        with pytest.raises(StorageFailed):
            old("learn", "m", x=[3], y="c", id="late")
        assert set(exits) == {fence.FENCED_STATUS}
    assert lessons_in(own) == ["saved", "logged"]


def test_nor_does_it_call_a_repeat_a_duplicate(tmp_path):
    with first_daemon(tmp_path / "shard") as old:
        claim(tmp_path / "shard")
        with pytest.raises(Ended):
            old("learn", "m", x=[2], y="b", id="logged", once=["client", 1])


@pytest.mark.parametrize("checkpoints", [False, True])
def test_the_old_daemon_may_wake_at_any_step(tmp_path, checkpoints):
    outcomes = set()
    for step in itertools.count():
        with first_daemon(tmp_path / str(step)) as old:

            def wake():
                reply = old.reply(old.send("learn", model="m", x=[3], y="c", id="late"))
                if checkpoints:
                    old.stop(snapshots=False)
                return reply["ok"]

            with at_step(step, wake) as acknowledged:
                own = claim(tmp_path / str(step))
                inherit(own)
        if not acknowledged:
            break
        ids = lessons_in(own)
        assert ids == ["saved", "logged", "late"] or (ids == ["saved", "logged"] and not acknowledged[0])
        outcomes.add((acknowledged[0], "late" in ids))
    assert outcomes == {(True, True), (False, True), (False, False)}


@pytest.mark.parametrize("released", [False, True])
def test_of_two_keepers_one_owns_the_shard_and_has_its_data(tmp_path, released):
    for step in itertools.count():
        shard = tmp_path / str(step)
        first_daemon(shard).stop()
        if released:
            generations(shard)[0].release()
        with at_step(step, lambda shard=shard: take(shard)) as overtaken, suppress(Superseded):
            take(shard)
        (owner,) = (each for each in generations(shard) if each.owner.exists())
        assert lessons_in(owner) == ["saved", "logged"]
        if not overtaken:
            break
    assert step > 10


def test_a_keeper_may_die_at_any_step(tmp_path):
    def die():
        raise KeyboardInterrupt

    for step in itertools.count():
        shard = tmp_path / str(step)
        first_daemon(shard).crash()
        with at_step(step, die), suppress(KeyboardInterrupt):
            take(shard)
            break
        own = take(shard)
        assert lessons_in(own) == ["saved", "logged"]
        assert [each.number for each in generations(shard)] == [own.number]
    assert step > 10


def test_a_shard_without_data_is_not_taken_for_an_empty_one(tmp_path):
    with pytest.raises(ClusterRefused, match="no data folder"):
        take(tmp_path)
