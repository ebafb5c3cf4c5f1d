"""<onlearn-pad>, on the example's page."""

import json
import shutil
import signal
import subprocess
import tarfile

import pytest
from playwright.sync_api import expect

from onlearn import writer_token
from onlearn.datasets.alphabet import starter
from onlearn.protocol.version import VERSION
from tests.gateways.console.browsing import CIRCLE, DESKTOP, PHONE, ZIGZAG, scaled
from tests.gateways.console.running import SECRET
from tests.gateways.console.visitors import LINES, NAME, SEVEN, SYMBOLS, lessons_of, visitors
from tests.gateways.console.writing import bad_tokens, claims_of
from tests.support.daemons import ROOT

PACKAGE = ROOT / "onlearn/gateways/console/pad"


@pytest.fixture
def ann(browser, site, client, request):
    client.create(SYMBOLS, "ink")
    client.learn_many(SYMBOLS, [scaled(CIRCLE), scaled(SEVEN), scaled(ZIGZAG)], ["0", "7", "w"])
    with visitors(browser, site, getattr(request, "param", DESKTOP), 1) as (visitor,):
        visitor.write("postcode", [])
        yield visitor


def pad(visitor, script, argument=None, field="postcode"):
    return visitor.page.locator(f"#{field}").evaluate(f"(pad, argument) => {script}", argument)


def writes_seven(visitor):
    visitor.write("postcode", [SEVEN])
    expect(visitor.best("postcode")).to_have_text("7")


def test_guesses_come_while_the_pen_moves_and_only_from_among(ann):
    ann.draw(ZIGZAG, lift=False)
    expect(ann.page.locator("#postcode .guess")).to_have_count(2)
    assert set(ann.page.locator("#postcode .guess bdi").all_text_contents()) == {"0", "7"}
    assert pad(ann, "pad.isWriting")


def test_the_points_between_two_frames_are_kept(ann):
    ann.draw(SEVEN[:1], lift=False)
    burst = """{
      const at = (clientX, more) => new PointerEvent("pointermove", {pointerId: 1, clientX, ...more});
      pad.shadowRoot.querySelector(".pad").dispatchEvent(at(3, {coalescedEvents: [at(1), at(2), at(3)]}));
    }"""
    pad(ann, burst)
    assert len(pad(ann, "pad.strokes")[0]) == 4


@pytest.mark.parametrize("ann", [PHONE], indirect=True)
def test_a_palm_leaves_no_ink(ann):
    inputs = ann.page.context.new_cdp_session(ann.page)
    hand, start, end = ann.on_pad([(0.8, 0.8), (0.2, 0.2), (0.2, 0.6)])
    hand, moved = {**hand, "id": 1}, {"x": hand["x"] - 30, "y": hand["y"], "id": 1}
    now = iter(range(1, 100))

    def send(method, kind, **fields):
        # With its own clock, a tenth of a second apart.
        inputs.send(
            f"Input.dispatch{method}Event", {"type": kind, "timestamp": began + next(now) / 10, **fields}
        )

    def touch(kind, *points):
        send("Touch", f"touch{kind}", touchPoints=list(points))

    def first_points():
        return [round(stroke[0][0] / 400, 1) for stroke in pad(ann, "pad.strokes")]

    began = ann.page.evaluate("Date.now() / 1000")
    touch("Start", {**hand, "radiusX": 60, "radiusY": 60}), touch("End")
    assert first_points() == []
    # The hand is at rest when the finger lands.
    (
        touch("Start", hand),
        touch("Start", hand, {**start, "id": 2}),
        touch("Move", hand, {**end, "id": 2}),
        touch("End"),
    )
    assert first_points() == [0.2]
    # The hand slides before the pen lands, and touches again just after it has lifted.
    touch("Start", hand), touch("Move", moved)
    for kind, point in (("Pressed", start), ("Moved", end), ("Released", end)):
        send("Mouse", f"mouse{kind}", **point, pointerType="pen", button="left", clickCount=1)
    touch("End"), touch("Start", hand), touch("Move", moved), touch("End")
    assert first_points() == [0.2, 0.2]
    assert ann.page.evaluate("document.activeElement.localName") == "body"


def test_undo_takes_back_a_stroke_a_clearing_and_a_wrong_tap_with_its_lesson(ann, client):
    ann.write("postcode", [SEVEN, CIRCLE])
    ann.press("Clear", "#postcode")
    for left in (2, 1):
        ann.press("Undo", "#postcode")
        expect(ann.page.locator("#postcode polyline")).to_have_count(left)
    expect(ann.best("postcode")).to_have_text("7")
    ann.guess("0", "#postcode").click()
    assert pad(ann, "[pad.value, pad.strokes]") == ["0", []]
    ann.press("Undo", "#postcode")
    assert pad(ann, "[pad.value, pad.strokes.length]") == ["", 1]
    ann.until(lambda: lessons_of(client, SYMBOLS, ann.user) == ["0", None])
    expect(ann.best("postcode")).to_have_text("7")
    ann.best("postcode").click()
    ann.until(lambda: lessons_of(client, SYMBOLS, ann.user) == ["0", None, "7"])
    # What was typed since is not Undo's to remove.
    ann.page.get_by_role("textbox", name="Postcode").focus()
    ann.page.keyboard.type("1")
    ann.page.locator("#postcode .undo").click(force=True)
    assert pad(ann, "pad.value") == "71"


def test_undo_takes_back_a_lines_lesson_though_its_ink_is_then_cleared(ann, client):
    client.create(LINES, "ink_line")
    client.learn(LINES, *starter()[:2])
    pad(ann, "{ pad.failures = 0; pad.addEventListener('failure', () => pad.failures++) }", field="name")
    ann.write("name", NAME)
    expect(ann.best("name")).to_be_visible()
    ink = pad(ann, "pad.strokes", field="name")

    def reading():
        return client.predict(LINES, ink, user=ann.user)

    untaught = reading()
    ann.correct("name", "Ωmega")
    ann.until(lambda: lessons_of(client, LINES, ann.user) == ["Ωmega"])
    assert reading()["label"] != untaught["label"]
    with ann.page.expect_response("**/v1/feedback") as taken_back:
        ann.press("Undo", "#name")
    assert taken_back.value.ok
    ann.press("Clear", "#name")
    assert lessons_of(client, LINES, ann.user) == ["Ωmega", None]
    assert (reading(), pad(ann, "[pad.value, pad.failures]", field="name")) == (untaught, ["", 0])


def test_ink_and_corrections_outlast_the_network_and_the_daemon(ann, client, onlearn_daemon):
    ann.page.context.set_offline(True)
    ann.write("postcode", [ZIGZAG])
    ann.correct("postcode", "3")
    ann.write("postcode", [SEVEN])
    ann.sees("Reconnecting", "#postcode .note")
    onlearn_daemon.kill()
    ann.loses_the_reply_to("learn")
    ann.page.context.set_offline(False)
    onlearn_daemon.start()
    expect(ann.best("postcode")).to_have_text("7")
    ann.until(lambda: sum(url.endswith("/learn") for url in ann.requests) > 1)
    ann.best("postcode").click()
    ann.write("postcode", [CIRCLE])
    ann.correct("postcode", "6")
    ann.until(lambda: "6" in lessons_of(client, SYMBOLS, ann.user))
    assert (lessons_of(client, SYMBOLS, ann.user), pad(ann, "pad.value")) == (["3", "6"], "376")


@pytest.mark.parametrize("note", ["Reconnecting", "Reading…"])
def test_no_guess_is_offered_for_ink_that_was_not_read(ann, note):
    writes_seven(ann)
    ann.page.context.set_offline(note == "Reconnecting")
    waiting = ann.delays("predict") if note == "Reading…" else []
    ann.write("postcode", [CIRCLE])
    ann.sees(note, "#postcode .note")
    ann.sees(note, "#postcode .spoken")
    assert ann.page.locator("#postcode .guess").count() == 0
    ann.page.context.set_offline(False)
    for request in waiting:
        request.continue_()
    expect(ann.page.locator("#postcode .guess")).to_have_count(2)
    expect(ann.page.locator("#postcode .note")).not_to_contain_text(note)


def test_a_correction_must_be_among_the_answers(ann, client):
    writes_seven(ann)
    ann.correct("postcode", "E")
    box = ann.page.locator("#postcode").get_by_label("What you wrote")
    assert box.evaluate("box => box.validationMessage") == "This field does not take that."
    assert pad(ann, "[pad.value, pad.strokes.length]") == ["", 1]
    box.fill("1")
    box.press("Enter")
    assert ann.until(lambda: lessons_of(client, SYMBOLS, ann.user)) == ["1"]


def test_undo_after_forget_neither_fails_nor_teaches_again(ann, client):
    writes_seven(ann)
    ann.correct("postcode", "1")
    pad(ann, "pad.forget()")
    pad(ann, "{ pad.failures = 0; pad.addEventListener('failure', () => pad.failures++) }")
    with ann.page.expect_response("**/v1/feedback") as taken_back:
        ann.press("Undo", "#postcode")
    taken_back.value.finished()
    ann.guess("7", "#postcode").click()
    # Changes arrive in order, so this one is the last.
    ann.write("postcode", [CIRCLE])
    ann.correct("postcode", "6")
    ann.until(lambda: "6" in lessons_of(client, SYMBOLS, ann.user))
    assert (lessons_of(client, SYMBOLS, ann.user), pad(ann, "pad.failures")) == (["6"], 0)


def test_a_correction_is_learned_though_the_page_is_left_at_once(ann, client, site):
    writes_seven(ann)
    # The browser must ask a slow gateway for leave before it sends the lesson.
    site[1].process.send_signal(signal.SIGSTOP)
    try:
        ann.correct("postcode", "1")
        ann.page.goto(ann.page.url + "token")
    finally:
        site[1].process.send_signal(signal.SIGCONT)
    assert ann.until(lambda: lessons_of(client, SYMBOLS, ann.user)) == ["1"]


def test_an_expired_token_is_replaced_unnoticed(ann):
    expired = bad_tokens(ann.token, ann.user)["expired"]
    ann.page.route("**/token", lambda route: route.fulfill(body=expired), times=1)
    pad(ann, "{ pad.failures = 0; pad.addEventListener('failure', () => pad.failures++) }")
    before = len(ann.requests)
    writes_seven(ann)
    assert (pad(ann, "pad.failures"), sum(url.endswith("/token") for url in ann.requests[before:])) == (0, 2)


def test_a_waiting_lesson_does_not_go_to_the_next_user(ann, client):
    writes_seven(ann)
    ann.page.context.set_offline(True)
    ann.correct("postcode", "1")
    pad(ann, "pad.token = argument", writer_token("next", SYMBOLS, secret=SECRET))
    ann.page.context.set_offline(False)
    ann.sees("could not be learned", "#postcode .note")
    assert client.describe(SYMBOLS)["learned"] == 3


def test_forget_goes_by_the_token_that_was_set_last(ann, client):
    writes_seven(ann)
    ann.press("Clear", "#postcode")
    client.learn(SYMBOLS, scaled(ZIGZAG), "1", user="next")
    token = writer_token("next", SYMBOLS, secret=SECRET)
    assert pad(ann, "((pad.token = argument), pad.forget())", token)["forgotten"] == 1


def another_logs_in(visitor):
    """The page is not told."""
    visitor.page.context.add_cookies([{"name": "visitor", "value": "next", "url": visitor.page.url}])
    return claims_of(visitor.page.request.get(visitor.page.url + "token").text())["sub"]


def senders(visitor):
    """It fills with the operation and the token's user of each request from now on."""
    sent = []

    def note(request):
        if token := request.headers.get("authorization"):
            sent.append((request.url.rpartition("/")[2], claims_of(token.split()[1])["sub"]))

    visitor.page.on("request", note)
    return sent


@pytest.mark.parametrize("source", ["null", "() => fetch('token').then(reply => reply.text())"])
def test_it_acts_as_whoever_has_logged_in_since(ann, client, source):
    pad(ann, f"void (pad.token = {source})")
    writes_seven(ann)
    ann.correct("postcode", "1")
    ann.until(lambda: lessons_of(client, SYMBOLS, ann.user))
    bob, sent = another_logs_in(ann), senders(ann)
    ann.write("postcode", [CIRCLE])
    expect(ann.best("postcode")).to_have_text("0")
    ann.correct("postcode", "2")
    ann.until(lambda: client.describe(SYMBOLS)["learned"] == 5)
    assert [lessons_of(client, SYMBOLS, user) for user in (ann.user, bob)] == [["1"], ["2"]]
    assert {user for _, user in sent} == {bob}


@pytest.mark.parametrize("script", ["pad.forget()", "pad.request('forget', {model: argument})", "pad.undo()"])
def test_the_next_user_cannot_take_back_the_last_ones_lesson(ann, client, script):
    writes_seven(ann)
    ann.correct("postcode", "1")
    ann.until(lambda: lessons_of(client, SYMBOLS, ann.user))
    bob, sent = another_logs_in(ann), senders(ann)
    pad(ann, script, SYMBOLS)
    # Changes arrive in order, so this one is the last.
    pad(ann, "pad.forget()")
    expect(ann.page.locator("#postcode polyline")).to_have_count(0)
    assert (lessons_of(client, SYMBOLS, ann.user), set(sent)) == (["1"], {("forget", bob)})


@pytest.mark.parametrize("is_told", [False, True])
def test_ink_that_was_left_is_cleared_and_not_sent_as_the_next_user(ann, is_told):
    writes_seven(ann)
    bob, sent = another_logs_in(ann), senders(ann)
    if is_told:
        pad(ann, "pad.token = null")
    else:
        pad(ann, "{ const now = Date.now; Date.now = () => now() + 60_000 }")
        ann.write("postcode", [CIRCLE[:1]])
    expect(ann.page.locator("#postcode polyline")).to_have_count(0)
    pad(ann, "pad.undo()")
    assert (pad(ann, "pad.strokes"), ("predict", bob) in sent) == ([], False)


def test_what_was_written_offline_does_not_go_to_the_next_user(ann, client):
    # From its answer to this, the pad knows who is there.
    pad(ann, "pad.request('held', {model: argument})", SYMBOLS)
    ann.page.context.set_offline(True)
    ann.write("postcode", [SEVEN])
    ann.correct("postcode", "1")
    ann.write("postcode", [CIRCLE])
    ann.page.context.add_cookies([{"name": "visitor", "value": "next", "url": ann.page.url}])
    sent = senders(ann)
    ann.page.context.set_offline(False)
    pad(ann, "pad.request('held', {model: argument})", SYMBOLS)
    expect(ann.page.locator("#postcode polyline")).to_have_count(0)
    pad(ann, "pad.forget()")
    assert (client.describe(SYMBOLS)["learned"], {op for op, _ in sent}) == (3, {"held", "forget"})


def test_it_is_used_by_keyboard_and_says_what_happens(ann):
    field = ann.page.get_by_role("group", name="Postcode, a digit at a time")
    writes_seven(ann)
    expect(field.get_by_role("status")).to_contain_text("Best guess: 7.")
    pad(ann, "pad.among = ['0', '7', '<b>']")
    ann.page.get_by_text("Postcode, a digit").click()
    for role, name in (
        ("textbox", "Postcode"),
        *(("button", name) for name in ("Undo", "Clear", "7", "0", "Correct…")),
    ):
        expect(field.get_by_role(role, name=name)).to_be_focused()
        ann.page.keyboard.press("Enter" if name == "Correct…" else "Tab")
    ann.page.keyboard.type("<b>\n")
    expect(field.get_by_role("status")).to_have_text("Entered: <b>")
    expect(field.get_by_role("textbox", name="Postcode")).to_be_focused()
    assert pad(ann, "pad.value") == "<b>"


def test_it_is_a_field_of_its_form(ann):
    def faults():
        return pad(ann, "['valueMissing', 'patternMismatch', 'badInput'].filter(flag => pad.validity[flag])")

    assert faults() == ["valueMissing"]
    pad(ann, "{ pad.heard = []; pad.form.oninput = pad.form.onchange = ({type}) => pad.heard.push(type) }")
    pad(ann, "pad.value = '1234'")
    assert faults() == ["patternMismatch"]
    writes_seven(ann)
    assert faults() == ["badInput"]
    ann.best("postcode").dblclick()
    assert (faults(), pad(ann, "pad.heard")) == ([], ["input", "change"])
    ann.page.get_by_role("textbox", name="Name").press_sequentially("Ann\n")
    ann.sees("name: Ann postcode: 12347", "output")
    pad(ann, "pad.disabled = true")
    ann.write("postcode", [SEVEN])
    assert pad(ann, "[[...new FormData(pad.form).keys()], pad.strokes]") == [["name", "note"], []]
    assert pad(ann, "(pad.form.reset(), pad.value)") == ""


def test_a_line_is_guided_by_the_text_before_it_and_survives_a_narrower_window(ann):
    answer = {"ok": True, "label": "mill", "scores": [["mill", 0.9]], "segments": []}
    pad(ann, "void (pad.request = async (_, fields) => ((pad.asked = fields), argument))", answer, "note")
    pad(ann, "pad.value = 'the old'", field="note")
    ann.pad = "#note .pad"
    ann.page.locator(ann.pad).scroll_into_view_if_needed()
    ann.draw([(0.1, 0.2), (0.95, 0.3)])
    ann.page.set_viewport_size(PHONE["viewport"])
    ink, paper = ann.page.locator("#note polyline"), ann.page.locator(ann.pad)
    ann.until(lambda: ink.bounding_box()["width"] < paper.bounding_box()["width"])
    ann.best("note").click()
    asked = pad(ann, "pad.asked", field="note")
    assert (asked["model"], asked["before"], pad(ann, "pad.value", field="note")) == (
        LINES,
        "the old",
        "the old mill",
    )


def test_any_page_may_load_it(console):
    served = console.send("GET", "/pad/onlearn-pad.js", Origin="https://other.example.org")
    assert (served.status, served.headers["Access-Control-Allow-Origin"]) == (200, "*")
    assert console.send("POST", "/pad/../v1/ping", Origin="https://other.example.org").status >= 400


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm on PATH")
def test_npm_packs_all_its_files(tmp_path):
    command = ["npm", "pack", "--offline", "--no-update-notifier", "--cache", tmp_path / "cache", PACKAGE]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    with tarfile.open(tmp_path / f"onlearn-pad-{VERSION}.tgz") as packed:
        assert {name.removeprefix("package/") for name in packed.getnames()} == {
            each.name for each in PACKAGE.iterdir()
        }
        assert "dependencies" not in json.load(packed.extractfile("package/package.json"))
