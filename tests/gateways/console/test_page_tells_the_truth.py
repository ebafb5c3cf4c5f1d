"""What the page says is so, and stays so as the model changes."""

import re

import pytest
from playwright.sync_api import expect

from tests.gateways.console.browsing import drift


@pytest.fixture
def texts(client):
    client.create("m", "text", "naive_bayes")
    client.learn_many("m", ["red apple", "blue sky"] * 4, ["red", "blue"] * 4)


def test_a_correction_that_does_not_hold_says_so_and_can_be_repeated_and_undone(desk, client, texts):
    desk.open("m", "try")
    desk.page.get_by_label("Sample").fill("red apple")
    desk.press("Predict")
    desk.guess("blue").click()
    desk.sees("Taught as blue. It still answers red.", "#toast")
    desk.press("Teach until it holds")
    desk.sees("It now answers blue.", "#toast")
    desk.sees("blue", ".guess")
    desk.sees(f"{client.describe('m')['learned'] - 8} times", "#toast")
    assert client.predict("m", "red apple")["label"] == "blue"
    desk.press("Undo", "#toast")
    desk.sees("red", ".guess")
    assert client.describe("m")["learned"] == 8


def test_a_forgotten_lesson_leaves_an_open_history_though_the_count_is_the_same(desk, client, texts):
    client.learn("m", "a secret", "red", id="secret")
    desk.open("m", "history")
    desk.sees("a secret", ".lessons")
    desk.freeze()
    client.forget("m", ids=["secret"])
    client.learn("m", "later", "red")
    desk.thaw()
    expect(desk.page.locator(".lessons .when strong")).to_have_text([str(seq) for seq in range(8, 0, -1)])
    desk.press("Show newer")
    desk.sees("later", ".lessons li")


def test_the_challenger_tab_shows_all_of_them_as_they_are_now(desk, client, texts):
    desk.open("m", "challenger")
    desk.sees("Start a challenger")
    for number in range(6):
        client.fork("m", f"next-{number}", follow=True)
    client.configure("next-5", paused=True)
    panels = desk.page.locator(".panel:has(.figures)")
    expect(panels).to_have_count(6)
    expect(panels.filter(has_text="is paused")).to_contain_text(["next-5"])
    client.drop("next-0")
    expect(panels).to_have_count(5)


def test_an_old_drift_is_said_to_be_earlier_and_its_lessons_can_be_read(desk, client):
    seq = drift(client, "m")
    client.learn_many("m", [[1, 0], [0, 1]] * 600, ["a", "b"] * 600)
    (alarm,) = client.describe("m")["alarms"]
    assert alarm["seq"] == seq
    desk.open("m")
    desk.sees(f"drift began earlier, after seq {seq}", ".chart")
    expect(desk.page.locator(".chart .time")).to_have_text([re.compile(r"\d:\d\d")] * 3)
    desk.page.get_by_role("link", name="Read the lessons").click()
    marked = desk.page.locator(".lessons [aria-current] .when strong")
    expect(marked).to_have_text(str(seq))
    expect(marked).to_be_in_viewport()
    desk.page.get_by_label("Seq").fill("5000")
    desk.press("Go to")
    desk.sees("from seq 0 to 2000", "#toast")
    desk.page.get_by_label("Seq").fill("77")
    desk.press("Go to")
    expect(marked).to_have_text("77")


def test_the_list_has_its_figures_after_a_restart(desk, client, onlearn_daemon, texts):
    accuracy = client.describe("m")["metrics"]["recent_accuracy"]
    onlearn_daemon.kill()
    onlearn_daemon.start()
    desk.open()
    desk.sees(f"{accuracy:.1%}", ".card .score")


def test_all_alarms_are_counted_and_can_be_listed(desk, client):
    for number in range(7):
        drift(client, f"m{number}")
    desk.open()
    desk.sees("The newest 5 of 7 alarms")
    desk.press("Show all")
    expect(desk.page.locator(".notice")).to_have_count(7)


@pytest.mark.parametrize(
    ("extractor", "learner", "words"),
    [
        ("text", "naive_bayes", "Not private"),
        ("mail", "spam", "Not private"),
        ("ink", None, "only that user's"),
    ],
)
def test_the_page_says_whose_answers_a_users_lesson_changes(desk, client, extractor, learner, words):
    client.create("m", extractor, learner)
    desk.open("m", "try")
    desk.sees(words, ".hint")


def test_an_undo_names_the_challengers_and_the_original_that_go_with_it(desk, client, texts):
    client.learn("m", "plum", "red", id="plum")
    client.feedback("m", "plum", "blue")
    client.fork("m", "next", follow=True)
    desk.open("m", "history")
    desk.press("Roll back to here", ".lessons li:has-text('blue sky')")
    desk.sees("Its challengers lose them too: next.", "dialog")
    desk.press("Cancel")
    desk.press("Forget", ".lessons li:has-text('correction')")
    desk.sees("The original lesson goes too", "dialog")


def test_notices_are_in_plain_words(desk, client, texts):
    desk.open("m", "try")
    desk.page.get_by_label("Sample").fill("plum")
    client.configure("m", paused=True)
    desk.teach("red")
    expect(desk.page.locator("#toast")).to_have_text("Learning is paused. Press Resume first.")
    client.drop("m")
    expect(desk.page.locator(".notice")).to_have_text("There is no model 'm'.")


def test_rounding_errors_are_no_reasons(desk, client, texts):
    why = [["apple", 1.5], ["noise", -4.441e-16], ["faint", 2.5e-7]]
    reply = {"ok": True, **client.predict("m", "apple"), "why": why}
    desk.page.route("**/v1/predict", lambda route: route.fulfill(json=reply))
    desk.open("m", "try")
    desk.page.get_by_label("Sample").fill("apple")
    desk.press("Predict")
    expect(desk.page.locator(".reasons")).to_have_text("apple+1.5faint+2.5E-7")


@pytest.mark.parametrize("declared", ["", "Content-Type: text/plain; charset=iso-8859-1\n"])
def test_a_message_in_latin_1_is_readable(desk, client, declared):
    raw = f"Subject: Grüße\n{declared}\nSchöne Grüße vom Café".encode("latin-1")
    client.create("m", "mail", "perceptron")
    client.predict("m", raw, id="one")
    desk.open("m", "queue")
    desk.sees("GrüßeSchöne Grüße vom Café", ".mail")
    desk.open("m", "try")
    desk.page.get_by_label("Or open").set_input_files(
        {"name": "a.eml", "mimeType": "text/plain", "buffer": raw}
    )
    expect(desk.page.get_by_label("Sample")).to_have_value(raw.decode("latin-1"))


@pytest.mark.parametrize("task", ["classify", "regress"])
def test_an_untrained_model_says_that_it_knows_nothing(desk, client, task):
    client.create("m", "text", "widrow_hoff", task=task)
    desk.open("m", "try")
    desk.page.get_by_label("Sample").fill("anything")
    desk.press("Predict")
    desk.sees("knows nothing yet", ".answer")
