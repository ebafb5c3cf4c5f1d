"""`unfamiliar` is about the labels that a request lets compete."""

from onlearn.datasets.alphabet import lessons

E = [[[12, 10], [10, 90], [62, 88]], [[12, 10], [60, 12]], [[11, 50], [50, 49]]]
SEVEN = [[[70, 40], [132, 36], [110, 90], [92, 150]]]
DIGITS = list("0123456789")


def test_a_letter_is_unfamiliar_among_digits(rig):
    samples = list(lessons(["digits", "capitals"]))
    rig("create", "m", extractor="ink")
    rig("learn_many", "m", xs=[each.x for each in samples], ys=[each.y for each in samples])
    assert rig("predict_many", "m", xs=[E, SEVEN])["remarks"] == {"unfamiliar": [False, False]}
    assert rig("predict_many", "m", xs=[E, SEVEN], among=DIGITS)["remarks"] == {"unfamiliar": [True, False]}
    assert rig("append", "m", id="a", x=E, among=DIGITS)["unfamiliar"]
    assert rig("learn", "m", x=E, y="E", among=DIGITS)["unfamiliar"]
    assert rig("predict", "m", x=SEVEN, among=["never taught"])["unfamiliar"]
