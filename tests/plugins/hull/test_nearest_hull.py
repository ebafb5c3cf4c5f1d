from dataclasses import replace

import numpy as np
import pytest

from onlearn.sdk import BadState, Chunk, Context, Names, Vectors
from onlearn.sdk._assembly import assemble
from onlearn.sdk.conformance import checks_for
from onlearn.sdk.conformance.comparing import identical, stored
from onlearn_plugins.hull.nearest_hull import NearestHull

ANN, BOB = 7, 8


def build(labels, **settings):
    learner = assemble(NearestHull, NearestHull.Settings(**settings), Context(Vectors))
    learner.grow(labels)
    return learner


def chunk(rows, targets, user=0, weight=1.0):
    rows = np.array(rows, float, ndmin=2)
    count = len(rows)
    targets = np.broadcast_to(targets, count).astype(float)
    return Chunk(Vectors(rows), targets, np.full(count, weight), np.full(count, user))


def score(learner, rows, user=0):
    lessons = chunk(rows, 0, user)
    return learner.score(lessons.features, lessons.users)


def clusters(count, width=60, labels=3, seed=0):
    """Wider than a sketch, and close enough to the origin for no column to be rescaled."""
    centres = np.random.default_rng(99).normal(scale=0.1, size=(labels, width))
    targets = np.arange(count) % labels
    return centres[targets] + np.random.default_rng(seed).normal(scale=0.03, size=(count, width)), targets


def kept(learner, name="labels"):
    return learner.state()["learner"][name]


def test_the_kernel_agrees_with_the_formula():
    rng = np.random.default_rng(0)
    rows, x = rng.normal(scale=0.1, size=(14, 60)), rng.normal(scale=0.1, size=60)
    learner = build(2)
    learner.learn(chunk(rows, np.arange(14) % 2))
    ridge = 0.55 * kept(learner, "sizes")[1]

    def distance(corners):
        v, e = corners - corners.mean(axis=0), x - corners.mean(axis=0)
        return e @ e - (v @ e) @ np.linalg.solve(v @ v.T + ridge * np.eye(len(v)), v @ e)

    odds = (distance(rows[1::2]) / distance(rows[::2])) ** kept(learner, "power")[0]
    first, second = score(learner, x)[0]
    assert first / second == pytest.approx(odds, rel=1e-3)
    assert abs(odds - 1) > 0.1


def test_a_blend_of_a_labels_examples_beats_another_labels_nearer_one():
    learner = build(2)
    learner.learn(chunk([[-0.2, 0], [0.2, 0], [0, 0.1]], [0, 0, 1]))
    assert score(learner, [0, 0]).argmax() == 0


def test_the_nearer_view_counts():
    learner = build(2)
    learner.learn(chunk([[1, 0], [0, 1]], [0, 1]))
    seen_twice = Vectors(np.array([[0.6, 0.0]]), np.array([[0.0, 0.9]]))
    assert score(learner, seen_twice.values).argmax() == 0
    assert learner.score(seen_twice, np.zeros(1, np.int64)).argmax() == 1


def test_one_lesson_is_found_among_thousands_and_far_labels_keep_their_order():
    rows, targets = clusters(2100)
    learner = build(6)
    learner.learn(chunk(rows, targets))
    new = np.random.default_rng(1).normal(scale=0.1, size=60)
    learner.learn(chunk([new, rows[0] * 9, rows[0] * 5], [3, 4, 5]))
    assert score(learner, new + 0.01).argmax() == 3
    scores = score(learner, rows[3])[0]
    assert scores[0] > scores[5] > scores[4] > 0


def test_raw_columns_and_an_absurd_value_do_no_harm():
    rng = np.random.default_rng(0)
    targets = rng.integers(2, size=400)
    rows = np.column_stack([targets + rng.normal(scale=0.1, size=400), rng.normal(5e4, 1e4, size=400)])
    rows[[0, 100], 0], rows[7, 1] = 1e20, np.nan
    learner = build(2)
    learner.learn(chunk(rows[:300], targets[:300]))
    assert (score(learner, rows[300:]).argmax(axis=1) == targets[300:]).mean() > 0.97


@pytest.mark.parametrize("weights", [(1.0, 4.0), (0.25, 1.0)])
def test_the_weightier_lesson_reaches_farther(weights):
    learner = build(2)
    for label, weight in enumerate(weights):
        learner.learn(chunk([label], label, weight=weight))
    assert score(learner, [0.47]).argmax() == 1


def test_of_two_lessons_on_one_sample_the_later_wins_and_a_users_own_beats_many():
    learner = build(3)
    learner.learn(chunk([[1, 2]] * 2, [0, 1]))
    assert score(learner, [1, 2]).argmax() == 1
    learner.learn(chunk([[1, 2]] * 300, 0))
    learner.learn(chunk([1, 2], 2, ANN))
    assert [score(learner, [1, 2], user).argmax() for user in (ANN, BOB)] == [2, 0]


def test_a_users_lessons_leave_the_others_scores_as_they_were():
    rows, targets = clusters(70)
    learner = build(4)
    learner.learn(chunk(rows, targets))
    asked = clusters(20, seed=1)[0]
    before = score(learner, asked, BOB)
    learner.learn(chunk(np.tile(asked, (4, 1)), 3, ANN))
    assert score(learner, asked, BOB).tolist() == before.tolist()
    assert score(learner, asked, ANN).argmax(axis=1).tolist() == [3] * 20
    assert learner.visible_labels(BOB).tolist() == [True, True, True, False]
    assert learner.visible_labels(ANN) is None


def test_with_share_a_users_lessons_teach_everyone_and_still_count_most_for_that_user():
    learner = build(2, share=True)
    learner.learn(chunk([0], 0, ANN))
    learner.learn(chunk([1], 1, BOB))
    assert learner.visible_labels(0) is None
    assert [score(learner, [0.48], user).argmax() for user in (0, ANN, BOB)] == [0, 0, 1]


@pytest.mark.parametrize("share", [False, True])
def test_a_label_goes_with_the_last_user_who_has_taught_it(share):
    learner = build(4, share=share)
    for label, user in [(0, 0), (0, ANN), (1, ANN), (2, ANN), (2, BOB), (3, ANN)]:
        learner.learn(chunk([label, user], label, user))
    learner.take_back(chunk([3, ANN], 3, ANN))
    assert learner.forget_user(ANN) == [1, 3]
    assert learner.forget_user(BOB) == [2]
    assert kept(learner, "rows").tolist() == [[0, 0]]
    assert kept(learner, "centre").tolist() == [0, 0]
    assert not kept(learner, "sole_teachers").any()


def test_a_flood_of_shared_lessons_pushes_out_only_its_own_oldest_examples():
    learner = build(3, capacity=10, share=True)
    learner.learn(chunk([[100], [200], [201]], [0, 1, 1]))
    learner.learn(chunk(np.arange(50)[:, None], 1, ANN))
    learner.learn(chunk([300], 2))
    assert sorted(kept(learner, "rows").ravel()) == [44, 45, 46, 47, 48, 49, 100, 200, 201, 300]
    assert learner.memory(3, Vectors(np.zeros((1000, 1)))) == learner.memory(3)


def own(learner, name):
    (user,) = learner.state()["personalised"]["users"]
    return user["state"][name]


def test_a_user_past_the_quota_loses_the_oldest_of_the_commonest_label_and_never_a_last_one():
    learner = build(5, capacity=2, user_capacity=3)
    learner.learn(chunk([[100], [200]], [0, 1]))
    learner.learn(chunk(np.arange(6)[:, None], [2, 1, 1, 1, 1, 1], ANN))
    assert sorted(own(learner, "rows").ravel()) == [0, 4, 5]
    learner.learn(chunk([[6], [7], [8]], [0, 3, 4], ANN))
    assert sorted(own(learner, "rows").ravel()) == [0, 5, 6, 7, 8]
    assert kept(learner, "rows").ravel().tolist() == [100, 200]


@pytest.mark.parametrize("user_capacity", [1000, 100_000])
@pytest.mark.parametrize("shared", [0, 2])
def test_a_user_with_most_of_the_examples_has_raw_columns_scaled(user_capacity, shared):
    rng = np.random.default_rng(0)
    targets = rng.integers(2, size=400)
    rows = np.column_stack([targets + rng.normal(scale=0.1, size=400), rng.normal(5e4, 1e4, size=400)])
    learner = build(2, user_capacity=user_capacity)
    for run, user in [(slice(shared), 0), (slice(shared, 300), ANN)][not shared :]:
        learner.learn(chunk(rows[run], targets[run], user))
    assert (score(learner, rows[300:], ANN).argmax(axis=1) == targets[300:]).mean() > 0.97
    assert sum(learner.remarks["unfamiliar"]) <= 5


def test_taking_back_removes_that_example_and_no_other_in_place_of_an_evicted_one():
    learner = build(1, capacity=3)
    learner.learn(chunk([[1], [2], [3], [4]], 0))
    learner.take_back(chunk([1], 0))
    learner.take_back(chunk([3], 0))
    learner.take_back(chunk([4], 0, ANN))
    assert sorted(kept(learner, "rows").ravel()) == [2, 4]


def test_wide_examples_that_come_and_go_continue_identically_when_cut_up_or_restored():
    lessons = replace(chunk(*clusters(400)), users=np.arange(400) % 4)
    whole, cut = (build(3, capacity=70, user_capacity=40) for _ in range(2))
    expected = whole.learn(lessons)
    cut.learn(lessons[:77])
    cut.learn(lessons[77:200])
    restored = build(3, capacity=70, user_capacity=40)
    restored.restore(stored(cut.state()), 3)
    assert identical(restored.learn(lessons[200:]), expected[200:])
    assert identical(stored(restored.state()), stored(whole.state()))


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("labels", lambda labels: labels + 1),
        ("labels", lambda labels: labels - 1),
        ("owners", lambda owners: owners[1:]),
        ("rows", lambda rows: np.ascontiguousarray(rows[:, 1:])),
        ("axes", lambda axes: axes[1:]),
        ("lessons", lambda lessons: lessons * 0),
    ],
)
def test_a_state_that_would_lead_a_kernel_astray_is_refused(name, change):
    learner = build(3)
    learner.learn(chunk(*clusters(9)))
    state = stored(learner.state())
    state["learner"][name] = change(state["learner"][name])
    with pytest.raises(BadState):
        build(3).restore(state, 3)


def test_noisy_samples_are_familiar_and_a_far_one_is_not():
    rng = np.random.default_rng(0)
    learner = build(2)
    learner.learn(chunk(rng.normal(size=(600, 60)), np.arange(600) % 2))
    score(learner, [*rng.normal(size=(100, 60)), np.full(60, 3.0)])
    assert sum(learner.remarks["unfamiliar"][:100]) <= 5
    assert learner.remarks["unfamiliar"][100]


def test_explain_lists_the_nearest_examples_that_the_user_may_see():
    learner = build(2)
    for seq, (x, label, user) in enumerate([(3, 0, 0), (1, 0, ANN), (2, 0, BOB), (0, 1, 0)], 1):
        learner.learn(replace(chunk([x], label, user), seqs=np.array([seq])))
    reasons = learner.explain(Vectors(np.zeros((1, 1))), BOB, 0, Names())
    assert [example for example, _ in reasons] == [{"seq": 3, "y": 0}, {"seq": 1, "y": 0}]
    assert sum(share for _, share in reasons) == pytest.approx(1)


@pytest.mark.parametrize("settings", [{"share": True, "capacity": 120}, {"neighbours": 1, "ridge": 0}])
def test_it_conforms_with_other_settings(settings):
    for check in checks_for(NearestHull, settings):
        if "vectors" in str(check):
            check()
