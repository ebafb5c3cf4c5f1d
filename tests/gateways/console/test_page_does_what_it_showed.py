"""The page stores and erases what was on the screen, whatever others do meanwhile."""

import pytest
from playwright.sync_api import expect

from tests.gateways.console.browsing import CIRCLE, ZIGZAG, scaled


@pytest.fixture
def texts(client):
    client.create("m", "text", "naive_bayes")
    client.learn_many("m", ["red apple", "blue sky"], ["red", "blue"])


@pytest.fixture
def symbols(client):
    client.create("m", "ink")
    client.learn_many("m", [scaled(CIRCLE), scaled(ZIGZAG)], ["o", "w"])


def lessons(client, *fields, after=2, model="m"):
    samples = client.history(model, after=after)["samples"]
    return [tuple(each[field] for field in fields) for each in samples]


def held(client):
    return sorted(each["id"] for each in client.held("m")["samples"])


def ask_about(desk, sample):
    desk.page.get_by_label("Sample").fill(sample)
    desk.press("Predict")
    expect(desk.page.locator(".guess").first).to_be_visible()


def test_a_rollback_shows_a_new_count_if_a_client_has_taught_meanwhile(desk, client, texts):
    client.learn_many("m", ["pear"] * 5, ["red"] * 5)
    desk.open("m", "history")
    desk.press("Roll back to here", ".lessons li:has-text('blue sky')")
    desk.sees("removes 5 lessons", "dialog")
    desk.page.get_by_label("Keep them in a copy").check()
    client.learn_many("m", ["plum"] * 400, ["red"] * 400)
    desk.press("Roll back", "dialog")
    desk.sees("nothing was erased", "dialog")
    desk.sees("removes 405 lessons", "dialog")
    assert client.describe("m")["learned"] == 407
    desk.press("Roll back", "dialog")
    desk.sees("Rolled back 405", "#toast")
    assert [each["learned"] for each in client.models()["models"]] == [2, 407]


def test_a_user_who_never_stops_teaching_can_still_be_forgotten(desk, client, texts):
    client.learn("m", "spoilt", "red", user="ann")
    desk.open("m", "history")
    desk.page.get_by_label("User").fill("ann")
    desk.press("Forget all these")
    desk.sees("Forget 1 sample?", "dialog")
    client.predict("m", "waiting", id="one", user="ann")
    desk.press("Forget", "dialog")
    desk.sees("1 held sample will go too", "dialog")
    desk.page.get_by_label("Also erase any that arrive").check()
    client.learn("m", "spoilt", "red", user="ann")
    desk.press("Forget", "dialog")
    desk.sees("Forgot 2 samples", "#toast")
    assert (lessons(client, "x"), held(client)) == ([], [])


def test_forget_all_these_means_the_rows_shown_and_others_lessons_do_not_stop_it(desk, client, texts):
    client.learn_many("m", ["hers"] * 3, ["red"] * 3, user="ann")
    client.learn_many("m", ["his"] * 300, ["red"] * 300, user="bob")
    desk.open("m", "history")
    desk.page.get_by_label("User").fill("ann")
    desk.press("Show")
    expect(desk.page.locator(".lessons li")).to_have_count(3)
    desk.page.get_by_label("User").fill("bob")
    desk.press("Forget all these")
    desk.sees("Forget 3 samples?All the samples of the user ann.", "dialog")
    client.learn("m", "his", "red", user="bob")
    desk.press("Forget", "dialog")
    desk.sees("Forgot 3", "#toast")
    assert lessons(client, "user") == [("bob",)] * 301


@pytest.mark.parametrize("dialog_is_open", [False, True])
def test_forgetting_a_row_after_a_promotion_takes_no_other_lesson(desk, client, texts, dialog_is_open):
    client.fork("m", "next", follow=True)
    # Its seqs are now one ahead of the champion's.
    client.configure("next", watch="off")
    client.learn_many("m", ["first", "second"], ["red"] * 2)
    desk.open("m", "history")
    desk.sees("second", ".lessons")
    desk.freeze()
    row = ".lessons li:has-text('second')"
    if dialog_is_open:
        desk.press("Forget", row)
        desk.sees("second", "dialog")
    client.rename("next", "m", swap=True)
    desk.press("Forget", "dialog" if dialog_is_open else row)
    if dialog_is_open:
        desk.sees("Another model has taken the name", "dialog")
        desk.press("Cancel")
    expect(desk.page.locator(f"{row} .when strong")).to_have_text("5")
    assert lessons(client, "x") == [("first",), ("second",)]
    desk.press("Forget", row)
    desk.press("Forget", "dialog")
    desk.sees("Forgot 1", "#toast")
    assert lessons(client, "x") == [("first",)]


def test_a_row_whose_id_has_gone_to_another_sample_forgets_nothing(desk, client, texts):
    client.learn("m", "old", "red", id="one")
    desk.open("m", "history")
    desk.sees("old", ".lessons")
    desk.freeze()
    client.forget("m", ids=["one"])
    client.learn("m", "new", "red", id="one")
    desk.press("Forget", ".lessons li:has-text('old')")
    desk.sees("nothing was erased", "#toast")
    desk.sees("new", ".lessons")
    assert lessons(client, "x") == [("new",)]


@pytest.mark.parametrize("action", ["Promote", "Drop"])
def test_whoever_confirms_after_a_colleagues_promotion_is_told(desk, colleague, client, texts, action):
    client.fork("m", "next", learner="perceptron", follow=True)
    for person, button in ((desk, "Promote"), (colleague, action)):
        person.open("m", "challenger")
        person.press(button)
    desk.press("Promote", "dialog")
    desk.sees("swapped names", "#toast")
    colleague.sees("Learnerperceptronnaive_bayes", ".figures")
    colleague.press(action, "dialog")
    colleague.sees("meanwhile", "dialog")
    assert [client.describe(name)["learner"]["name"] for name in ("m", "next")] == [
        "perceptron",
        "naive_bayes",
    ]


@pytest.mark.parametrize("waiting", [2, 13])
@pytest.mark.parametrize(("button", "taught"), [(".guess", 1), ("footer button", 0)])
def test_a_double_click_in_the_queue_settles_one_sample_with_undo(
    desk, client, texts, button, taught, waiting
):
    ids = [f"{number:02}" for number in range(waiting)]
    client.predict_many("m", ["red"] * waiting, ids=ids, default="blue")
    desk.open("m", "queue")
    cards = desk.page.locator("article")
    expect(cards).to_have_count(min(waiting, 12))
    shown = cards.locator("footer bdi").all_inner_texts()
    ids = [*shown, *(set(ids) - set(shown))]
    # Of 13, the one that is clicked ends its page, and the last one then takes its place.
    for left in range(11, 0, -1) if waiting == 13 else ():
        desk.press("Discard", f"article:has(footer:has-text('{ids[left]}'))")
        expect(cards).to_have_count(left)
    desk.page.evaluate("scrollTo(0, 0)")
    desk.double_clicks(
        cards.locator(button).first, lambda: expect(cards.locator("footer bdi")).to_have_text(ids[-1:])
    )
    desk.sees("Taught as red" if taught else "Discarded", "#toast")
    assert (held(client), len(lessons(client, "id"))) == (ids[-1:], taught)
    desk.press("Undo", "#toast")
    expect(cards.locator("footer bdi")).to_have_text([ids[0], ids[-1]])
    assert (client.held("m", id=ids[0])["samples"][0]["default"], lessons(client, "id")) == ("blue", [])
    desk.guess("blue", "article").click()
    expect(cards).to_have_count(1)
    assert lessons(client, "id", "y") == [(ids[0], "blue")]


def test_a_double_tap_that_the_browser_does_not_count_is_one_tap(phone, client, texts):
    phone.open("m")
    # Both in one go, since a tap through the driver may take longer than a double tap does.
    clicks = phone.page.locator(".heading button").evaluate("""button => {
        let clicks = 0;
        button.onclick = () => clicks++;
        for (const tap of [1, 2]) for (const type of ["pointerdown", "pointerup", "click"])
            button.dispatchEvent(new PointerEvent(type, {bubbles: true, detail: 1, pointerType: "touch"}));
        return clicks;
    }""")
    assert clicks == 1


def test_a_double_click_in_try_is_one_lesson(desk, client, texts):
    desk.open("m", "try")
    ask_about(desk, "red kite kite kite")
    desk.sees("red", ".guess")
    desk.double_clicks(desk.guess("blue"), lambda: desk.sees("blue", ".guess"))
    desk.guess("blue").click()
    desk.press("Predict")
    desk.sees("Taught as blue", "#toast")
    assert lessons(client, "y") == [("blue",)]


def test_a_label_in_try_teaches_the_text_and_user_that_are_there_now(desk, client, texts):
    desk.open("m", "try")
    ask_about(desk, "old text")
    desk.page.get_by_label("Sample").fill("new text")
    desk.page.get_by_label("As user").fill("ann")
    expect(desk.page.get_by_text("from before your edit")).to_be_visible()
    desk.guess("blue").click()
    desk.sees("Taught as blue for ann", "#toast")
    assert lessons(client, "x", "user", "y") == [("new text", "ann", "blue")]


def test_the_writer_stays_through_a_visit_to_the_history(desk, client, symbols):
    desk.open("m", "try")
    desk.page.get_by_label("Writing as user").fill("ann")
    desk.page.get_by_role("link", name="History").click()
    desk.sees("Lessons")
    desk.page.get_by_role("link", name="Write").click()
    expect(desk.page.get_by_label("Writing as user")).to_have_value("ann")
    desk.draw(ZIGZAG)
    desk.guess("w").click()
    desk.sees("Taught as w for ann", "#toast")
    assert lessons(client, "user") == [("ann",)]


def test_the_guess_that_was_pressed_is_taught_though_a_new_answer_arrives(desk, client, symbols):
    client.learn_many("m", [scaled(ZIGZAG)] * 3, ["hers"] * 3, user="ann")
    desk.open("m", "try")
    desk.draw(ZIGZAG)
    expect(desk.page.locator(".examples .ink").first).to_be_visible()
    desk.sees("w", ".guess bdi")
    desk.page.mouse.move(*desk.middle_of(desk.guess("w")))
    desk.page.mouse.down()
    desk.page.get_by_label("Writing as user").fill("ann")
    desk.sees("seq 3", ".examples")
    desk.page.mouse.up()
    desk.sees("Taught as w for ann", "#toast")
    assert lessons(client, "user", "y", after=5) == [("ann", "w")]


def test_a_sample_that_a_colleague_has_labelled_is_not_overwritten(desk, colleague, client, texts):
    client.predict_many("m", ["red", "blue"], ids=["one", "two"])
    for person in (desk, colleague):
        person.open("m", "queue")
        expect(person.page.locator("article")).to_have_count(2)
    colleague.guess("red", "article:has-text('one')").click()
    colleague.sees("Taught as red", "#toast")
    desk.guess("blue", "article:has-text('one')").click()
    desk.sees("has been labelled meanwhile", ".settled")
    assert lessons(client, "id", "y") == [("one", "red")]


@pytest.mark.parametrize("button", [".guess", "footer button"])
def test_an_unseen_sample_under_a_reused_id_is_left_alone(desk, client, texts, button):
    client.predict("m", "seen", id="one")
    desk.open("m", "queue")
    desk.sees("seen", "article")
    client.predict("m", "quite another", id="one")
    desk.page.locator(f"article {button}").first.click()
    desk.sees("Another sample has taken this id", "#toast")
    desk.sees("quite another", "article")
    assert (lessons(client, "id"), held(client)) == ([], ["one"])


def label_against_the_model(desk, client):
    client.learn_many("m", ["red apple"] * 20, ["red"] * 20)
    client.predict("m", "red apple", id="one", user="ann")
    # A second card keeps the first one's note on the page.
    client.predict("m", "blue", id="two")
    desk.open("m", "queue")
    desk.guess("blue", "article:has-text('ann')").click()
    desk.sees("It still answers red", "#toast")


@pytest.mark.parametrize("action", ["Undo", "Teach until it holds"])
def test_a_forgotten_users_sample_is_not_brought_back(desk, client, texts, action):
    label_against_the_model(desk, client)
    client.forget("m", user="ann")
    desk.press(action, "#toast")
    desk.sees("no longer in the history", "#toast")
    assert (lessons(client, "user", after=22), held(client)) == ([], ["two"])


@pytest.mark.parametrize("how", ["discarded", "discarded before a restart", "undone in part"])
def test_a_sample_that_only_the_page_has_is_not_held_again_once_its_user_is_forgotten(
    desk, client, texts, onlearn_daemon, how
):
    if how == "undone in part":
        label_against_the_model(desk, client)
        desk.page.route("**/v1/predict", lambda route: route.abort(), times=1)
        desk.press("Undo", "#toast")
        desk.sees("does not answer", "#toast")
    else:
        client.predict("m", "red apple", id="one", user="ann")
        client.predict("m", "blue", id="two")
        if "restart" in how:
            onlearn_daemon.stop(), onlearn_daemon.start()
        desk.open("m", "queue")
        desk.press("Discard", "article:has-text('ann')")
        desk.sees("Discarded", ".settled")
    assert client.forget("m", user="ann")["held"] == 0
    if "restart" in how:
        # The count of forgets is 0 again, as it was at the discard.
        onlearn_daemon.stop(), onlearn_daemon.start()
    desk.press("Undo", ".settled")
    desk.sees("cannot be put back", "#toast")
    assert held(client) == ["two"]


@pytest.mark.parametrize("action", ["Undo", "Teach until it holds"])
def test_a_colleagues_correction_is_neither_erased_nor_outvoted(desk, client, texts, action):
    label_against_the_model(desk, client)
    client.feedback("m", "one", "red", user="ann")
    desk.press(action, "#toast")
    desk.sees("Their label stays", "#toast")
    assert lessons(client, "y", after=22) == [("blue",), ("red",)]


def test_an_undo_that_was_cut_short_puts_the_sample_back_when_pressed_again(desk, client, texts):
    label_against_the_model(desk, client)
    desk.page.route("**/v1/predict", lambda route: route.abort(), times=1)
    desk.press("Undo", "#toast")
    desk.sees("does not answer", "#toast")
    desk.press("Undo", ".settled")
    desk.sees("The lesson is forgotten", "#toast")
    assert (lessons(client, "y", after=22), held(client)) == ([], ["one", "two"])


@pytest.mark.parametrize("place", ["try", "write", "queue"])
def test_a_lesson_whose_reply_was_lost_is_learned_once_and_can_be_undone(desk, client, request, place):
    request.getfixturevalue("symbols" if place == "write" else "texts")
    if place == "queue":
        client.predict("m", "red", id="one")
    desk.open("m", "queue" if place == "queue" else "try")
    if place == "write":
        desk.draw(ZIGZAG)
    elif place == "try":
        ask_about(desk, "red")
    desk.loses_the_reply_to("feedback" if place == "queue" else "learn_many")
    label = "w" if place == "write" else "red"
    desk.guess(label).click()
    desk.sees("does not answer", "#toast")
    assert lessons(client, "y") == [(label,)]
    desk.guess(label).click()
    desk.sees(f"Taught as {label}", "#toast")
    assert lessons(client, "y") == [(label,)]
    desk.press("Undo", "#toast")
    desk.sees("forgotten", "#toast")
    assert lessons(client, "y") == []


def test_a_rollback_whose_reply_was_lost_spares_the_lessons_since(desk, client, texts):
    client.learn("m", "wrong", "red")
    desk.open("m", "history")
    desk.press("Roll back to here", ".lessons li:has-text('blue sky')")
    desk.loses_the_reply_to("rollback")
    desk.press("Roll back", "dialog")
    desk.sees("does not answer", "dialog")
    client.learn("m", "right", "red")
    desk.press("Roll back", "dialog")
    desk.sees("Rolled back 1 lesson", "#toast")
    assert lessons(client, "x") == [("right",)]


def test_a_record_is_kept_as_typed_or_refused(desk, client):
    client.create("m", "record", "naive_bayes")
    client.learn_many("m", [{"size": 1, "note": "two\nlines"}] * 2, ["a", "b"])
    desk.open("m", "try")
    expect(desk.page.get_by_label("size")).to_have_value("1")
    desk.press("Add a field")
    name, value = desk.page.get_by_label("Field").last, desk.page.get_by_label("Value")
    for typed, refusal in {
        ("size", "2"): "size is there twice",
        ("", "2"): "has no field name",
        ("big", "1e999"): "too large a number",
        ("big", "1e-999"): "too small a number",
        ("big", "98765432109876543210"): "too many digits",
    }.items():
        name.fill(typed[0]), value.fill(typed[1])
        desk.teach("a")
        desk.sees(refusal, "#toast")
    value.fill("12345678901234567891")
    desk.teach("a")
    desk.sees("Taught as a", "#toast")
    name.fill("code"), value.fill("007")
    desk.teach("b")
    desk.sees("Taught as b", "#toast")
    same = {"size": 1, "note": "two\nlines"}
    assert lessons(client, "x") == [({**same, "big": 12345678901234567891},), ({**same, "code": "007"},)]


def test_a_vector_is_kept_as_typed_or_refused(desk, client):
    client.create("m", "vector", "perceptron")
    desk.open("m", "try")
    desk.page.get_by_label("Sample").fill("[1, 1e999]")
    desk.teach("a")
    desk.sees("too large a number", "#toast")
    desk.page.get_by_label("Sample").fill("[1, 1e20]")
    desk.teach("a")
    desk.sees("Taught as a", "#toast")
    assert lessons(client, "x", after=0) == [([1, 1e20],)]
