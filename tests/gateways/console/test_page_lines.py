"""The screens of a model that reads handwritten lines."""

import re
from random import Random

import pytest
from playwright.sync_api import expect

from onlearn.datasets.alphabet import starter
from onlearn.datasets.hands import Hand
from tests.gateways.console.browsing import on_wide_pad

LINES = [
    (Hand(Random(seed)).write(text), text) for seed, text in enumerate(["a red van", "the old mill"] * 4)
]


def furnish(client, model):
    client.create(model, "ink_line")
    client.learn(model, starter().x, starter().y)


@pytest.fixture
def started(client):
    furnish(client, "m")


def write(visit, strokes):
    box = visit.page.locator(".pad").bounding_box()
    for stroke in on_wide_pad(strokes, box["width"] / box["height"]):
        visit.draw(stroke)


def last_lesson(client):
    return client.history("m", after=1)["samples"][-1]


def test_a_line_is_read_in_words_and_corrected_by_typing_over_one(desk, client, started):
    desk.open("m", "try")
    pad = desk.page.locator(".pad").bounding_box()
    assert pad["width"] > 3 * pad["height"]
    write(desk, LINES[1][0])
    drawn = desk.page.locator(".pad polyline").evaluate_all(
        "all => all.map(line => [...line.points].slice(1).map(({x, y}) => [+x.toFixed(1), +y.toFixed(1)]))"
    )
    read = client.predict("m", drawn)
    first, *others = read["segments"]
    box, words = desk.page.get_by_label("What is written"), desk.page.locator(".word")
    expect(words.locator("small")).to_have_text([f"{each['confidence']:.0%}" for each in read["segments"]])
    expect(box).to_have_value(read["label"])
    expect(desk.page.locator(".guess bdi")).to_have_text([text for text, _ in read["scores"]])

    words.first.click()
    expect(desk.page.locator(".pad .picked")).to_have_count(len(first["strokes"]))
    desk.page.keyboard.type("an ")
    # A new reading leaves what was typed alone.
    desk.page.get_by_label("Writing as user").fill("ann")
    box.press("Enter")
    corrected = " ".join(["an", *(each["text"] for each in others)])
    desk.sees(f"Taught as {corrected} for ann. It", "#toast")
    expect(box).to_have_value("")
    assert [last_lesson(client)[field] for field in ("x", "y", "user")] == [drawn, corrected, "ann"]
    desk.press("Undo", "#toast")
    desk.sees("forgotten", "#toast")
    assert client.history("m", after=1)["samples"] == []


def test_another_reading_is_taught_with_a_tap_on_a_phone(phone, client, started):
    phone.open("m", "try")
    write(phone, LINES[0][0][:2])
    phone.page.locator(".guess").first.click()
    phone.sees("Taught as", "#toast")
    phone.sees(f"Taught as {last_lesson(client)['y']}.", "#toast")
    assert phone.fits_its_window()


def test_a_held_line_is_offered_with_its_reading_and_corrected(desk, client, started):
    read = client.predict("m", LINES[0][0], id="one")["label"]
    desk.open("m", "queue")
    expect(desk.page.locator("article .ink polyline")).to_have_count(len(LINES[0][0]))
    box = desk.page.get_by_label("What is written")
    expect(box).to_have_value(read)
    box.dispatch_event("keydown", {"key": "Enter", "repeat": True})
    box.fill("a  red vane")
    box.press("Enter")
    desk.sees("Nothing waits")
    assert (last_lesson(client)["id"], last_lesson(client)["y"]) == ("one", "a red vane")


def test_error_rates_are_shown_and_lessons_without_ink_are_named(desk, console, client, started):
    client.learn("m", {"text_only": True}, "mill van " * 5000)
    client.learn_many("m", [x for x, _ in LINES], [f"{text}s" for _, text in LINES])
    client.fork("m", "next", follow=True)
    metrics = client.describe("m")["metrics"]
    cer, wer = (f"{metrics[name]:.1%}" for name in ("recent_cer", "recent_wer"))
    assert console.metrics()["onlearn_model_recent_cer", "m"] == pytest.approx(metrics["recent_cer"])
    desk.open()
    desk.sees(f"{cer}of characters wrong", ".card")
    desk.open("m")
    desk.sees(re.compile(f"character errors{cer}.*word errors{wer}"), ".tiles")
    desk.sees(f"Characters{cer}Words{wer}", ".legend")
    desk.open("m", "challenger")
    desk.sees(f"Recent word errors{wer}{wer}", ".figures")
    desk.open("m", "history")
    desk.sees(f"{last_lesson(client)['errors']['wrong_characters']} character", ".lessons li")
    expect(desk.page.locator(".lessons p.sample")).to_contain_text(["Text alone", "The starter"])


def test_a_new_model_of_lines_needs_no_task_and_says_how_to_start(desk, client):
    desk.open()
    desk.press("New model")
    desk.page.get_by_label("Name", exact=True).fill("m")
    desk.page.get_by_label("It predicts").select_option("regress")
    desk.page.get_by_label("Extractor").select_option("ink_line")
    desk.press("Create")
    desk.page.get_by_role("link", name="Write").click()
    write(desk, LINES[0][0][:1])
    desk.sees("onlearn alphabet", ".answer")
    assert client.describe("m")["task"] == "transcribe"
