"""Nothing on the page gets in a person's way, or loses what they entered."""

import pytest
from playwright.sync_api import expect

from tests.gateways.console.browsing import CIRCLE, ZIGZAG, scaled
from tests.gateways.console.running import TOKEN


@pytest.fixture
def symbols(client):
    client.create("m", "ink")
    client.learn_many("m", [scaled(CIRCLE), scaled(ZIGZAG)], ["o", "w"])


@pytest.mark.parametrize("arrives", [True, False])
def test_a_stroke_drawn_while_a_lesson_is_under_way_stays(desk, client, symbols, arrives):
    desk.open("m", "try")
    desk.draw(ZIGZAG)
    waiting = desk.delays("learn_many")
    desk.guess("w").click()
    desk.draw(CIRCLE[:7])
    desk.press("Clear")
    desk.draw(CIRCLE)
    desk.sees("o", ".guess bdi")
    if arrives:
        waiting[0].continue_()
    else:
        waiting[0].abort()
        desk.press("Try again")
    desk.sees("Taught as w", "#toast")
    desk.guess("o").click()
    desk.sees("Taught as o", "#toast")
    taught = [
        (each["y"], list(map(len, each["x"]["strokes"]))) for each in client.history("m", after=2)["samples"]
    ]
    assert taught == [("w", [len(ZIGZAG)]), ("o", [len(CIRCLE)])]


def test_on_a_phone_neither_a_toast_nor_an_alarm_hides_the_guesses(phone, client, symbols):
    shapes = [scaled(CIRCLE), scaled(ZIGZAG)]
    client.learn_many("m", shapes * 300, ["o", "w"] * 300)
    phone.open("m", "try")
    place = phone.middle_of(phone.page.locator(".pad"))
    client.learn_many("m", shapes * 100, ["w", "o"] * 100)
    phone.sees("Drift detected", ".notice")
    assert phone.middle_of(phone.page.locator(".pad")) == place
    phone.draw(ZIGZAG)
    phone.teach("z")
    phone.sees("Taught as z", "#toast")
    toast = phone.page.locator("#toast").bounding_box()
    phone.page.evaluate("scrollTo(0, 0)")
    phone.draw(CIRCLE)
    expect(phone.page.locator(".guess").first).to_be_in_viewport(ratio=1)
    assert toast["y"] + toast["height"] < phone.page.locator(".pad").bounding_box()["y"]


def test_a_new_models_queue_is_labelled_from_the_keyboard_and_gains_buttons(desk, client):
    client.create("m", "text", "naive_bayes")
    client.predict_many("m", ["one", "two", "three", "four"], ids=list("abcd"))
    desk.open("m", "queue")
    desk.page.locator("article input").first.focus()
    for typed, left in (("worn", 3), ("Worn ", 2), ("WORN", 1)):
        desk.page.keyboard.type(f"{typed}\n")
        if typed != "worn":
            desk.sees("Teach it as “worn”?", "dialog")
            desk.page.get_by_label("is a new label").set_checked(typed == "WORN")
            desk.page.keyboard.press("Enter")
        expect(desk.page.locator("article")).to_have_count(left)
        expect(desk.page.locator("article input").first).to_be_focused()
        expect(desk.guess("worn", "article")).to_be_visible()
    desk.guess("worn", "article").click()
    desk.sees("Nothing waits")
    assert client.describe("m")["labels"] == [["worn", 3], ["WORN", 1]]


def test_the_box_in_try_keeps_the_focus_after_a_label(desk, client):
    client.create("m", "text", "naive_bayes")
    desk.open("m", "try")
    desk.page.get_by_label("Sample").fill("plum")
    desk.page.get_by_label("Another label").press_sequentially("red\n")
    desk.sees("red", ".guess")
    expect(desk.page.get_by_label("Another label")).to_be_focused()


@pytest.mark.parametrize("stray", ["”", "\u200b", "%0Ax", ")"])
def test_a_token_with_a_stray_character_is_asked_for_again(desk, stray):
    desk.page.goto(f"{desk.console.url}#token={TOKEN}{stray}")
    desk.sees("does not know that token")
    desk.page.get_by_label("Token").fill(TOKEN)
    desk.press("Open")
    desk.sees("No models yet")


@pytest.mark.parametrize(("tab", "shown"), [("overview", "RMS error"), ("try", "Add a field")])
def test_a_model_that_is_made_again_with_another_task_is_shown_afresh(desk, client, tab, shown):
    client.create("m", "text", "naive_bayes")
    client.learn_many("m", ["red", "blue"] * 5, ["a", "b"] * 5)
    desk.open("m", tab)
    desk.sees("Confusion" if tab == "overview" else "Predict")
    client.drop("m")
    client.create("m", "record", "widrow_hoff", task="regress")
    client.learn_many("m", [{"size": 1}] * 10, [1.5] * 10)
    desk.sees(shown)
    expect(desk.page.locator(".notice")).to_have_count(0)


def test_a_new_model_needs_a_choice_explains_it_and_refuses_a_name_that_is_taken(desk, client):
    client.create("taken", "text")
    desk.open()
    desk.press("New model")
    desk.page.get_by_label("Name", exact=True).fill("taken")
    desk.press("Create")
    expect(desk.page.locator("dialog select:invalid")).to_have_count(1)
    summaries = {plugin["name"]: plugin["summary"] for plugin in client.plugins()["extractors"]}
    for extractor in ("text", "text", "vector"):
        desk.page.get_by_label("Extractor").select_option(extractor)
        desk.sees(summaries[extractor].split("`")[0][:30], "dialog .hint")
        with desk.page.expect_response("**/v1/create"):
            desk.press("Create")
        desk.sees("of that name already", "dialog")
    desk.page.get_by_label("Name", exact=True).fill("free")
    desk.press("Create")
    desk.sees("free", "h1")
    assert client.describe("free")["extractor"]["name"] == "vector"


def test_filters_outlive_a_reload(desk, client):
    for name in ("m", "other"):
        client.create(name, "text", "naive_bayes")
    client.learn_many("m", ["hers", "hers too"], [0, 1], user="ann")
    client.learn("m", "his", 0, user="bob")
    desk.open("m", "history")
    desk.page.get_by_label("User").fill("ann")
    desk.page.get_by_label("Label").fill("0")
    desk.press("Show")
    expect(desk.page.locator(".lessons .what")).to_have_text(["hers"])
    desk.page.reload()
    expect(desk.page.locator(".lessons .what")).to_have_text(["hers"])
    desk.open()
    desk.page.get_by_label("Find a model").fill("o")
    desk.page.reload()
    expect(desk.page.locator(".card h2")).to_have_text(["other"])
