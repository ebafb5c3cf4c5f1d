import asyncio
import math

import pytest

from onlearn import AsyncClient, Client, Pen, errors
from onlearn.client.pen import AsyncPen
from tests.client.relay import until

DOWN = [[5, y] for y in range(11)]
ACROSS = [[x, 5] for x in range(11)]


@pytest.fixture
def ink(client):
    client.create("ink", "ink")
    client.learn_many("ink", [[DOWN], [ACROSS], [DOWN, ACROSS]], ["|", "-", "+"])
    return client


def draw(pen, *strokes):
    for stroke in strokes:
        for point in stroke:
            pen.move(*point)
        pen.lift()


def test_guesses_follow_the_drawing_and_undo(ink):
    heard = []
    with Pen(ink, "ink", on_guess=lambda guess: heard.append(guess["label"]), top=1) as pen:
        assert pen.guess() == {"label": None, "scores": []}
        for point in DOWN:
            pen.move(*point)
        until(lambda: heard[-1:] == ["|"])
        pen.lift()
        draw(pen, ACROSS)
        assert (pen.guess()["label"], len(pen.guess()["scores"]), heard[-1]) == ("+", 1, "+")
        for label in ("|", None, None):
            pen.undo()
            assert pen.guess()["label"] == heard[-1] == label


def test_accept_teaches_that_user_and_starts_afresh(ink):
    with Pen(ink, "ink", user="ann") as pen:
        draw(pen, [[0, 0, 0], [5, 9, 40], [10, 0, 80]])
        lesson = pen.accept("u")
        assert pen.strokes == []
        with pytest.raises(errors.Invalid, match="no drawing"):
            pen.accept("u")
        ink.feedback("ink", lesson["id"], "v", user="ann")
        draw(pen, [[0, 0], [6, 10], [11, 1]])
        assert pen.guess()["label"] == "v"
    assert ink.predict("ink", [[[0, 0], [6, 10], [11, 1]]])["label"] != "v"
    assert ink.held("ink")["samples"] == []


def test_points_that_outrun_the_answers_are_asked_about_once(ink, relay):
    relay.faults.append("delay")
    with Client(relay.endpoint) as slow, Pen(slow, "ink") as pen:
        pen.move(*DOWN[0])
        until(lambda: relay.spoiled)
        draw(pen, DOWN[1:], ACROSS)
        relay.release.set()
        assert pen.guess()["label"] == "+"
    assert [request["x"] for request in relay.requests if "x" in request] == [[DOWN[:1]], [DOWN, ACROSS]]


def test_a_late_guess_about_cleared_ink_is_not_heard(ink, relay):
    heard = []
    relay.faults.append("delay")
    with Client(relay.endpoint) as slow, Pen(slow, "ink", on_guess=heard.append) as pen:
        pen.move(0, 0)
        until(lambda: relay.spoiled)
        pen.clear()
        relay.release.set()
        assert [pen.guess()] == heard == [{"label": None, "scores": []}]


def test_errors_reach_the_caller_and_the_drawing_stays(client):
    with Pen(client, "later") as pen:
        draw(pen, DOWN)
        with pytest.raises(errors.Invalid, match="NaN"):
            pen.move(0, math.nan)
        with pytest.raises(errors.UnknownModel):
            pen.guess()
        with pytest.raises(errors.UnknownModel):
            pen.accept("|")
        client.create("later", "ink")
        assert pen.guess()["label"] is None
        assert pen.strokes == [DOWN]
    with pytest.raises(RuntimeError, match="closed"):
        pen.move(0, 0)


def test_a_listener_that_waits_for_a_guess_fails_instead_of_hanging(ink):
    with Pen(ink, "ink", on_guess=lambda _: pen.guess()) as pen:
        draw(pen, DOWN)
        with pytest.raises(RuntimeError, match="cannot wait"):
            pen.guess()


def test_the_asyncio_pen_skips_to_the_newest_and_keeps_what_is_drawn_during_a_lesson(ink):
    heard = []

    async def write():
        async with AsyncClient(ink.endpoint) as client, AsyncPen(client, "ink", on_guess=heard.append) as pen:
            draw(pen, DOWN, ACROSS)
            assert [await pen.guess()] == heard
            lesson = asyncio.create_task(pen.accept("plus"))
            await asyncio.sleep(0)
            pen.move(*DOWN[0])
            assert (await lesson)["label"] == "+"
            draw(pen, DOWN[1:])
            assert pen.strokes == [DOWN]
            assert (await pen.guess())["label"] == "|"

    asyncio.run(write())
    assert ink.history("ink", label="plus")["samples"][0]["x"] == [DOWN, ACROSS]


def test_a_program_that_only_listens_is_warned_once_of_failing_guesses(client, caplog):
    with Pen(client, "absent", on_guess=print) as pen:
        for _ in range(2):
            draw(pen, DOWN)
            with pytest.raises(errors.UnknownModel):
                pen.guess()
    assert len(caplog.messages) == 1 and "there is no model 'absent'" in caplog.messages[0]


def test_a_pen_refuses_the_other_kind_of_client(client):
    with pytest.raises(TypeError, match="use AsyncPen"):
        Pen(AsyncClient(client.endpoint), "m")
    with pytest.raises(TypeError, match="use Pen"):
        AsyncPen(client, "m")
