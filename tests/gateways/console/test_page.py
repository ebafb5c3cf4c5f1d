"""The page, in real Chromium."""

import io
import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import Error, expect

from tests.gateways.console.browsing import CIRCLE, ZIGZAG, scaled
from tests.gateways.console.running import TOKEN

HOSTILE = "<img id=planted src=/planted onerror=\"document.title='ran'\">'\"&#token=x"


def test_a_new_symbol_is_taught_recognised_while_drawn_and_corrected(desk, client):
    client.create("pad", "ink")
    client.learn("pad", scaled(CIRCLE), "o")
    desk.open("pad", "try")
    desk.draw(ZIGZAG)
    desk.sees("o", ".guess bdi")
    desk.teach("Ψ")
    desk.sees("Taught as Ψ", "#toast")
    expect(desk.page.locator(".pad polyline")).to_have_count(0)

    desk.draw([(0.1 + 0.7 * x, 0.8 * y + 0.05 * x) for x, y in ZIGZAG], lift=False)
    desk.sees("Ψ", ".guess bdi")
    desk.page.mouse.up()
    expect(desk.page.locator(".examples .ink").first).to_be_visible()

    desk.page.locator(".guess", has_text="o").click()
    desk.sees("Taught as o", "#toast")
    assert client.describe("pad")["labels"] == [["o", 2], ["Ψ", 1]]
    desk.press("Undo", "#toast")
    desk.sees("forgotten", "#toast")
    assert client.describe("pad")["labels"] == [["o", 1], ["Ψ", 1]]


def test_a_finger_and_a_pen_draw_in_the_pads_box_without_scrolling(phone, client):
    client.create("pad", {"name": "ink", "box": [10, 20, 1, 2]})
    phone.open("pad", "try")
    inputs = phone.page.context.new_cdp_session(phone.page)
    phone.touch([(0.5, 0.9), (0.5, 0.5), (0.5, 0.1)])
    assert phone.page.evaluate("scrollY") == 0
    pen = {"pointerType": "pen", "button": "left", "clickCount": 1}
    for kind, point in zip(
        ["Pressed", "Moved", "Released"], phone.on_pad([(0.1, 0.5), *[(0.9, 0.5)] * 2]), strict=True
    ):
        inputs.send("Input.dispatchMouseEvent", {"type": f"mouse{kind}", **point, **pen})
    phone.draw(ZIGZAG)
    phone.press("Undo stroke")
    phone.page.get_by_label("Writing as user").fill("u1")
    phone.teach("+")
    phone.sees("Taught as +", "#toast")
    (lesson,) = client.history("pad", user="u1")["samples"]
    ends = np.divide([[stroke[0], stroke[-1]] for stroke in lesson["x"]["strokes"]], lesson["x"]["box"])
    np.testing.assert_allclose(ends, [[[0.5, 0.9], [0.5, 0.1]], [[0.1, 0.5], [0.9, 0.5]]], atol=0.005)
    phone.open("pad", "history")
    expect(phone.page.locator(".lessons .ink polyline")).to_have_count(2)


def test_held_samples_come_least_certain_first_and_take_labels_of_the_models_type(desk, client):
    large = 2**62 + 1
    client.create("m", "text", "naive_bayes")
    client.learn_many("m", ["red apple", "blue sky"] * 5, [large, 2] * 5)
    client.predict("m", "red apple red apple", id="sure")
    client.predict("m", "blue sky red", id="likely")
    client.predict("m", "red sky", id="unsure", user="u1")
    desk.open("m", "queue")
    expect(desk.page.locator("article footer span")).to_have_text(["unsure · u1", "likely", "sure"])

    desk.page.locator("article .guess", has_text=str(large)).first.click()
    expect(desk.page.locator("article")).to_have_count(2)
    desk.teach("three", "article")
    desk.sees("whole numbers", "#toast")
    desk.teach(" 3 ", "article")
    expect(desk.page.locator("article")).to_have_count(1)
    desk.press("Discard")
    desk.sees("Nothing waits")
    learned = [(each["id"], each["user"], each["y"]) for each in client.history("m", after=10)["samples"]]
    assert learned == [("unsure", "u1", large), ("likely", None, 3)]


def test_a_drift_shows_live_and_is_rolled_back_from_its_alarm(desk, client):
    client.create("m", "vector", "widrow_hoff")
    client.learn_many("m", [[1, 0], [0, 1]] * 300, ["a", "b"] * 300)
    desk.open("m")
    desk.sees("Model100.0%Commonest label50.0%Previous label0.0%", ".legend")
    client.learn_many("m", [[1, 0], [1, 0], [0, 1], [0, 1]] * 50, ["a", "b", "a", "b"] * 50)
    (alarm,) = client.describe("m")["alarms"]
    desk.sees("Drift detected", ".notice")
    lately = client.history("m", after=720)["samples"]
    desk.sees(f"Model{np.mean([each['y'] == each['predicted'] for each in lately]):.1%}", ".legend")
    cells = client.describe("m")["metrics"]["recent_confusion"]
    expect(desk.page.locator(".matrix tbody td")).to_have_text([str(count) for *_, count in cells])

    desk.press(f"Roll back to {alarm['seq']}")
    desk.sees(f"removes {800 - alarm['seq']} lessons", "dialog")
    desk.press("Cancel")
    assert client.describe("m")["learned"] == 800
    desk.press(f"Roll back to {alarm['seq']}")
    desk.page.get_by_label("Keep them in a copy").check()
    desk.press("Roll back", "dialog")
    expect(desk.page.locator(".notice")).to_have_count(0)
    expect(desk.page.locator(".legend")).to_contain_text(re.compile(r"Model(9\d|100)\."))
    assert [each["learned"] for each in client.models()["models"]] == [alarm["seq"], 800]


def test_the_history_pages_rolls_back_and_forgets(desk, client):
    client.create("m", "text", "naive_bayes")
    client.learn_many("m", ["spoilt"] * 3, ["bad"] * 3, user="u1")
    client.learn_many("m", [f"lesson {n}" for n in range(4, 31)], ["good"] * 27)
    desk.open("m", "history")
    rows = desk.page.locator(".lessons li")
    desk.press("Older")
    expect(rows.locator(".when strong")).to_have_text([str(seq) for seq in range(30, 0, -1)])

    desk.press("Roll back to here", ".lessons li:has-text('lesson 10')")
    desk.press("Roll back", "dialog")
    expect(rows).to_have_count(10)
    desk.press("Forget", ".lessons li:has-text('lesson 7')")
    desk.press("Forget", "dialog")
    expect(rows).to_have_count(9)
    desk.press("Forget all these")
    desk.sees("Name a user or a label", "#toast")
    desk.page.get_by_label("User").fill("u1")
    desk.press("Forget all these")
    desk.sees("Forget 3 samples?", "dialog")
    desk.press("Forget", "dialog")
    desk.sees("No lessons")
    assert [each["seq"] for each in client.history("m")["samples"]] == [4, 5, 6, 8, 9, 10]


def test_a_typed_message_gets_its_reasons_and_teaches_nothing(desk, client):
    client.create("m", "mail", "perceptron")
    client.learn_many("m", ["\ncheap pills", "\nlunch on Friday"] * 3, ["spam", "ham"] * 3)
    desk.open("m", "try")
    desk.page.get_by_label("Sample").fill("buy pills")
    desk.press("Predict")
    desk.sees("spam", ".guess")
    desk.sees("pills", ".reasons")
    about = client.describe("m")
    assert (about["seq"], about["held"]) == (6, 0)


def test_a_records_fields_keep_their_types_in_regression(desk, client):
    client.create("m", "record", "widrow_hoff", task="regress")
    client.learn_many(
        "m", [{"postcode": "01234", "rooms": n % 4} for n in range(20)], [n % 4 for n in range(20)]
    )
    desk.open("m")
    desk.sees("Previous value", ".legend")
    desk.open("m", "try")
    desk.page.get_by_label("postcode").fill("00999")
    desk.page.get_by_label("rooms").fill("1,5")
    desk.press("Predict")
    desk.sees("rooms is a number", ".answer")
    desk.page.get_by_label("rooms").fill("1.5")
    desk.press("Predict")
    desk.teach("2.5")
    desk.sees("Taught as 2.5", "#toast")
    (lesson,) = client.history("m", after=20)["samples"]
    assert (lesson["x"], lesson["y"]) == ({"postcode": "00999", "rooms": 1.5}, 2.5)


def test_pictures_and_every_form_of_ink_are_drawn(desk, client):
    Image.new("L", (9, 7)).save(picture := io.BytesIO(), "JPEG")
    client.create("pictures", "pixels", "widrow_hoff")
    client.predict("pictures", picture.getvalue(), id="file")
    client.predict("pictures", np.ones((4, 5, 3), np.uint8), id="array")
    desk.open("pictures", "queue")
    expect(desk.page.locator("img.picture")).to_have_js_property("naturalWidth", 9)
    expect(desk.page.locator("canvas.picture")).to_have_js_property("width", 5)

    line = np.array([[0.0, 0.0], [5.0, 5.0]])
    client.create("pad", "ink")
    for number, x in enumerate([line, line[None], [line], [[], [{"x": 0, "y": 0}, {"x": 1e9, "y": 1e9}]]]):
        client.predict("pad", x, id=str(number))
    desk.open("pad", "queue")
    expect(desk.page.locator('.ink polyline[points="10,10 10,10 90,90"]')).to_have_count(4)


def test_a_model_is_made_paused_challenged_and_replaced(desk, client):
    desk.open()
    desk.press("New model")
    desk.page.get_by_label("Name", exact=True).fill("m")
    desk.page.get_by_label("Extractor").select_option("vector")
    desk.page.get_by_label("Learner").select_option("widrow_hoff")
    desk.press("Create")
    desk.press("Pause")
    desk.sees("Learning is paused")
    assert client.describe("m")["paused"]
    desk.press("Resume")
    desk.sees("Pause", ".heading button")
    client.learn_many("m", [[1, 0], [0, 1]] * 20, ["a", "b"] * 20)

    desk.page.get_by_role("link", name="Challenger").click()
    desk.page.get_by_label("Learner").select_option("perceptron")
    desk.press("Start")
    desk.sees("Learnerwidrow_hoffperceptron", ".figures")
    expect(desk.page.locator(".chart polyline")).to_have_count(2)
    desk.press("Promote")
    desk.press("Promote", "dialog")
    desk.sees("Learnerperceptronwidrow_hoff", ".figures")
    desk.press("Drop")
    desk.press("Drop", "dialog")
    expect(desk.page.locator(".figures")).to_have_count(0)
    assert [each["model"] for each in client.models()["models"]] == ["m"]
    assert client.describe("m")["learner"]["name"] == "perceptron"


def test_hostile_names_and_mail_stay_text_and_fit_a_phone(phone, client):
    name = HOSTILE + "W" * 100
    escaped = HOSTILE.replace("&", "&amp;").replace("<", "&lt;")
    body = f"<script>document.title='ran'</script>{HOSTILE}{escaped}"
    mail = f"Subject: {HOSTILE}\nContent-Type: text/html\n\n{body}"
    client.create(name, "mail", "perceptron")
    client.learn_many(name, [mail, "\nplain"] * 5, [name, "ham"] * 5, user=name)
    client.predict(name, mail, id=name, user=name)
    client.fork(name, name + "2", follow=True)

    places = {
        "": [".card h2", ".card .badge"],
        "overview": ["h1", ".matrix", ".figures", "pre"],
        "try": [".guess"],
        "queue": [".mail strong", ".mail .words", ".guess", "article footer"],
        "history": [".lessons li:last-child .mail", ".lessons li:last-child .outcome", ".when"],
        "challenger": [".figures", ".legend"],
    }
    for tab, selectors in places.items():
        phone.open(name if tab else "", tab)
        if tab == "try":
            phone.page.get_by_label("Sample").fill(mail)
            phone.press("Predict")
        for selector in selectors:
            phone.sees(HOSTILE, selector)
        assert phone.page.locator("#planted, main script, main img").count() == 0, tab
        assert phone.page.title().endswith("onlearn"), tab
        assert phone.fits_its_window(), tab

    # The policy stands behind that, should a view ever try to write markup.
    assert phone.faults == []
    with pytest.raises(Error, match="TrustedHTML"):
        phone.page.evaluate("markup => { document.body.innerHTML = markup }", "<b>")
    phone.page.close()
    phone.faults.clear()


def test_the_page_asks_for_the_token_and_keeps_it_out_of_the_address(desk):
    desk.page.goto(desk.console.url)
    desk.page.get_by_label("Token").fill("wrong")
    desk.press("Open")
    desk.sees("does not know that token")
    desk.page.get_by_label("Token").fill(f" {TOKEN} ")
    desk.press("Open")
    desk.sees("No models yet")
    desk.open()
    desk.sees("No models yet")
    assert TOKEN not in desk.page.url


def test_the_page_and_its_ink_outlive_a_restart_of_the_daemon(desk, client, onlearn_daemon):
    client.create("pad", "ink")
    client.learn_many("pad", [scaled(CIRCLE), scaled(ZIGZAG)], ["o", "w"])
    desk.open("pad", "try")
    desk.draw(CIRCLE)
    desk.sees("o", ".guess bdi")
    desk.press("Clear")
    onlearn_daemon.kill()
    desk.draw(ZIGZAG)
    desk.sees("No daemon answers", ".answer")
    desk.sees("Waiting for the daemon", "#connection")
    onlearn_daemon.start()
    desk.sees("w", ".guess bdi")
    desk.sees("Live", "#connection")
    expect(desk.page.locator(".notice")).to_have_count(0)
