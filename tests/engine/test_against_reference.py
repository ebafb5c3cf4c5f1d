"""Seeded random sequences of every changing operation, with restarts, beside a plain reference."""

import itertools
import random

import pytest

from onlearn import Client
from onlearn.engine.runtime.engine import Budgets
from onlearn.protocol.errors import Conflict, Paused, PluginFailed, UnknownId
from tests.support.daemons import asker
from tests.support.forking import forked_with_plugins
from tests.support.plugins import BOOM
from tests.support.reference import Reference
from tests.support.rig import Rig, export, import_

NAMES = ["a", "b", "c", "d"]
LABELS = ["red", "green", "blue"]
USERS = [None, None, "ann", "bob"]


class Walk:
    def __init__(self, seed, ask, restart, chores, trims):
        self.random = random.Random(seed)
        self.ask, self._restart, self.chores, self.trims = ask, restart, chores, trims
        self.models = {}
        self.stamps = itertools.count()
        self.numbers = itertools.count(1)
        self.applied = []
        self.done = set()

    def run(self, steps):
        weights = {
            self.learn: 8, self.learn_many: 5, self.hold: 4, self.feedback: 4, self.feedback_many: 2,
            self.append: 1, self.discard: 1, self.forget: 4, self.rollback: 2, self.fork: 4, self.rename: 3,
            self.configure: 3, self.move: 1, self.drop: 2, self.snapshot: 2, self.restart: 1, self.fail: 1,
            self.send_again: 1,
        }  # fmt: skip
        for _ in range(steps):
            if not self.models or (self.free_name() and self.random.random() < 0.03):
                self.change("create", name := self.free_name(), extractor="vector", learner="ledger")
                self.models[name] = Reference()
            # Followers and paused models take few operations, so they get fewer turns.
            turns = [1 if model.leader or model.paused else 4 for model in self.models.values()]
            (name,) = self.random.choices(list(self.models), turns)
            (step,) = self.random.choices(list(weights), list(weights.values()))
            step(name, self.models[name])
            for root in (model for model in self.models.values() if model.leader is None):
                for follower in self.family(root)[1:]:
                    follower.seq = max(follower.seq, follower.leader.seq)
            if self.random.random() < 0.2:
                self.chores()
            self.compare()

    def change(self, op, name, **fields):
        fields["once"] = ["walker", next(self.numbers)]
        reply = self.ask(op, name, **fields)
        self.applied.append((op, name, fields))
        self.done.add(op)
        return reply

    def compare(self):
        assert [entry["model"] for entry in self.ask("models")["models"]] == sorted(self.models)
        # Leaders first, since a follower that is asked catches up only with what its leader has by then.
        for name, model in sorted(self.models.items(), key=lambda named: -len(self.family(named[1]))):
            history = self.ask("history", name)["samples"]
            described = self.ask("describe", name)
            assert model.oldest <= described["oldest"] <= model.seq
            model.oldest = described["oldest"]
            assert (described["seq"], described["paused"]) == (model.seq, model.paused)
            assert dict(described["labels"]) == model.counts()
            assert self.models.get(described["follows"]) is model.leader
            assert [
                (e["seq"], e["x"][0], e["y"], e["id"], e["user"]) for e in history if e["seq"] > model.oldest
            ] == [(lesson.seq, lesson.x, lesson.y, lesson.id, lesson.user) for lesson in model.history()]
            assert dict(self.ask("predict", name, x=[1])["scores"]) == pytest.approx(
                model.scores(), abs=1e-12
            )
            held = self.ask("held", name)["samples"]
            assert {(each["user"], each["id"]): each["x"][0] for each in held} == model.held

    def free_name(self):
        return next((name for name in NAMES if name not in self.models), None)

    def followers(self, model):
        return [other for other in self.models.values() if other.leader is model]

    def sample(self):
        return self.random.uniform(1, 9), self.random.choice(LABELS), self.random.choice([1.0, 1.0, 2.5])

    def id(self):
        return f"id{self.random.randrange(12)}"

    def teach(self, model, user, samples):
        taught = [model.learn(next(self.stamps), x, y, weight, id, user) for x, y, weight, id in samples]
        self.pass_on(model, [lesson for lesson in taught if lesson])
        return taught

    def pass_on(self, leader, lessons):
        for follower in self.followers(leader):
            taken = [follower.learn(e.stamp, e.x, e.y, e.weight, e.id, e.user, e.was_held) for e in lessons]
            assert all(taken), "the walk must keep a follower's ids like its leader's"
            self.pass_on(follower, taken)

    def teachable(self, name, model):
        if model.paused:
            with pytest.raises(Paused):
                self.ask("learn", name, x=[1], y="red")
        return not model.paused and model.leader is None

    def learn(self, name, model):
        if self.teachable(name, model):
            (x, y, weight), id, user = (
                self.sample(),
                self.random.choice([None, self.id()]),
                self.random.choice(USERS),
            )
            if known := model.known(user, id):
                with pytest.raises(Conflict):
                    self.ask("learn", name, x=[x], y=y, id=id, user=user)
                x = known.x
            before = model.scores()
            reply = self.change("learn", name, x=[x], y=y, weight=weight, id=id, user=user)
            (lesson,) = self.teach(model, user, [(x, y, weight, id)])
            assert dict(reply["scores"]) == pytest.approx(before, abs=1e-12)
            assert reply.get("duplicate", False) == (lesson is None)
            assert reply.get("corrected", False) == bool(lesson and lesson.corrects)

    def learn_many(self, name, model):
        if self.teachable(name, model):
            user, samples, firsts = self.random.choice(USERS), [], {}
            for _ in range(6):
                (x, y, weight), id = self.sample(), self.random.choice([None, self.id()])
                if id is not None:
                    x = known.x if (known := model.known(user, id)) else firsts.setdefault(id, x)
                samples.append((x, y, weight, id))
            xs, ys, weights, ids = zip(*samples, strict=True)
            self.change("learn_many", name, xs=[[x] for x in xs], ys=ys, weights=weights, ids=ids, user=user)
            self.teach(model, user, samples)

    def hold(self, name, model):
        x, id, user = self.sample()[0], self.id(), self.random.choice(USERS)
        if known := model.known(user, id):
            with pytest.raises(Conflict):
                self.ask("predict", name, x=[x], id=id, user=user)
            self.ask("predict", name, x=[known.x], id=id, user=user)
        else:
            self.ask("predict", name, x=[x], id=id, user=user)
            model.held[user, id] = x

    def append(self, name, model):
        x, id, user = self.sample()[0], self.id(), self.random.choice(USERS)
        if model.known(user, id):
            with pytest.raises(Conflict):
                self.ask("append", name, x=[x], id=id, user=user, at=0)
        else:
            self.change("append", name, x=[x], id=id, user=user, at=0)
            model.held[user, id] = x

    def discard(self, name, model):
        for user, id in list(model.held)[:1]:
            self.change("discard", name, id=id, user=user)
            del model.held[user, id]

    def feedback(self, name, model):
        if self.teachable(name, model):
            id, user, y = self.id(), self.random.choice(USERS), self.random.choice([*LABELS, None])
            if model.known(user, id) or (user, id) in model.held:
                self.change("feedback", name, id=id, y=y, user=user)
                self.teach(model, user, [(model.held.get((user, id)), y, 1.0, id)])
            else:
                with pytest.raises(UnknownId):
                    self.ask("feedback", name, id=id, y=y, user=user)

    def feedback_many(self, name, model):
        if self.teachable(name, model):
            user, ids = self.random.choice(USERS), [self.id() for _ in range(5)]
            ys = [self.random.choice([*LABELS, None]) for _ in ids]
            missing = [id for id in ids if not model.known(user, id) and (user, id) not in model.held]
            assert self.change("feedback_many", name, ids=ids, ys=ys, user=user)["missing"] == missing
            known = [(id, y) for id, y in zip(ids, ys, strict=True) if id not in missing]
            self.teach(model, user, [(model.held.get((user, id)), y, 1.0, id) for id, y in known])

    def family(self, model):
        return [model, *(member for follower in self.followers(model) for member in self.family(follower))]

    def forget(self, name, model):
        if model.leader is not None:
            return
        user, ids, label = self.random.choice(USERS), [self.id(), self.id()], self.random.choice(LABELS)
        selection = self.random.choice(
            [{"ids": ids, "user": user}, {"user": user or "ann"}, {"label": label}]
        )

        def chosen(owner, id):
            return "user" in selection and owner == selection["user"] and id in selection.get("ids", [id])

        reply = self.change("forget", name, **selection)
        for member in self.family(model):
            labelled = [each for each in member.history() if "label" in selection and each.y == label]
            whole = {(each.user, each.id) for each in labelled if each.id}
            lessons = member.with_corrections(
                lambda each, labelled=labelled, whole=whole: (
                    chosen(each.user, each.id) or each in labelled or (each.user, each.id) in whole
                )
            )
            if member is model:
                assert reply["forgotten"] == len({(each.user, each.id or each.seq) for each in lessons})
                trimmed = [each for each in member.lessons if each.seq <= member.oldest]
                if any(chosen(each.user, each.id) or each.y == selection.get("label", 0) for each in trimmed):
                    assert not reply["complete"]
            member.erase(lessons, [key for key in member.held if chosen(*key)])

    def rollback(self, name, model):
        to = self.random.randint(max(model.seq - 12, 0), model.seq)
        if model.leader is not None:
            return
        if to < model.oldest:
            with pytest.raises(Conflict):
                self.ask("rollback", name, to=to)
            return
        stamps = {lesson.stamp for lesson in model.history() if lesson.seq > to}
        assert self.change("rollback", name, to=to)["undone"] == len(stamps)
        for lesson in model.history():
            if lesson.seq > to and lesson.was_held:
                model.held.setdefault((lesson.user, lesson.id), lesson.x)
        for member in self.family(model):
            member.erase(member.with_corrections(lambda lesson: lesson.stamp in stamps))

    def fork(self, name, model):
        if to := self.free_name():
            # A follower trims in its own time, which the reference cannot foresee within a step.
            decay, follow = (
                self.random.choice([model.decay, 0.7, 0.8]),
                not self.trims and self.random.random() < 0.7,
            )
            self.change("fork", name, to=to, follow=follow, learner={"name": "ledger", "decay": decay})
            self.models[to] = model.copy() if decay == model.decay else model.challenger(decay)
            if follow:
                self.models[to].leader, self.models[to].paused = model, False

    def rename(self, name, model):
        to = self.random.choice([other for other in NAMES if other != name])
        other = self.models.get(to)
        leader, follower = (other, model) if other and model.leader is other else (model, other)
        promotes = other and follower.leader is leader
        self.change("rename", name, to=to, swap=other is not None)
        self.models[to] = self.models.pop(name)
        if other:
            self.models[name] = other
        if promotes:
            for sibling in self.followers(leader):
                sibling.leader = follower
            follower.leader, leader.leader = leader.leader, follower
            follower.held, leader.held = leader.held, follower.held
            follower.paused, leader.paused = leader.paused, follower.paused
            follower.seq = leader.seq = max(follower.seq, leader.seq) + 1

    def configure(self, name, model):
        model.paused = model.leader is None and not model.paused and self.random.random() < 0.2
        history = {"samples": self.random.choice([0, 4, 10, 1000])} if self.trims else None
        self.change("configure", name, paused=model.paused, history=history)
        model.seq += 1

    def move(self, name, model):
        if to := self.free_name():
            import_(self.change, to, export(self.ask, name))
            self.models[to] = model.copy()

    def drop(self, name, model):
        self.change("drop", name)
        for follower in self.followers(self.models.pop(name)):
            follower.leader = None

    def snapshot(self, name, model):
        assert self.ask("snapshot", name)["seq"] == model.seq

    def fail(self, name, model):
        if self.teachable(name, model):
            with pytest.raises(PluginFailed):
                self.ask("learn_many", name, xs=[[2], [BOOM]], ys=["red", "purple"])

    def send_again(self, name, model):
        op, name, fields = self.random.choice(self.applied)
        assert self.ask(op, name, **fields) == {"duplicate": True}

    def restart(self, name, model):
        # This also waits for the held samples to reach the disk.
        for each in self.models:
            self.ask("history", each, limit=1)
        self._restart(self.random.random() < 0.7)


@pytest.mark.parametrize("seed", range(12))
def test_random_operations_match_the_reference(tmp_path, seed):
    # With the small budget, every use of a model pushes the others out of memory.
    budgets = Budgets(memory=1) if seed % 3 == 2 else Budgets()
    with Rig(tmp_path / "data", budgets=budgets) as rig:
        walk = Walk(seed, rig, rig.restart, rig.chores, trims=seed % 2)
        walk.run(260)
    assert walk.done >= {
        "create",
        "learn",
        "learn_many",
        "feedback_many",
        "forget",
        "fork",
        "rename",
        "configure",
    }


def test_random_operations_match_the_reference_on_a_real_daemon(tmp_path):
    with (
        forked_with_plugins(tmp_path / "data", tmp_path / "site") as daemon,
        Client(daemon.endpoint) as client,
    ):

        def restart(crash):
            daemon.kill() if crash else daemon.stop()
            daemon.start()

        walk = Walk(100, asker(client), restart, lambda: None, trims=False)
        walk.run(300)
    assert walk.done >= {"rollback", "import", "drop", "append", "discard", "feedback"}
