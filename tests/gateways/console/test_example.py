"""Two visitors of examples/form, in real Chromium, and all that one could try against the other."""

import json
import re
from functools import partial

import pytest
from playwright.sync_api import expect

from onlearn import writer_token
from onlearn.datasets.alphabet import lessons, starter
from onlearn.gateways.console.writer_rights import RIGHTS
from onlearn.protocol.operations import REQUESTS
from tests.gateways.console.browsing import DESKTOP, PHONE, ZIGZAG, scaled
from tests.gateways.console.running import SECRET
from tests.gateways.console.visitors import LINES, NAME, SEVEN, SYMBOLS, lessons_of, visitors
from tests.gateways.console.writing import bad_tokens, claims_of, every_request


@pytest.fixture
def models(client):
    client.create(LINES, "ink_line")
    client.learn(LINES, starter().x, starter().y)
    client.create(SYMBOLS, "ink")
    client.learn_stream(SYMBOLS, lessons(["digits"]))


@pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_two_visitors_write_teach_and_send_and_one_is_forgotten(browser, site, client, models, device):
    with visitors(browser, site, device) as (ann, bob):
        assert ann.user != bob.user
        for visitor, digit, name in ((ann, "3", "Änna"), (bob, "8", "Ånna")):
            visitor.write("postcode", [SEVEN])
            expect(visitor.best("postcode")).to_have_text("7")
            visitor.best("postcode").click()
            visitor.write("postcode", [ZIGZAG])
            visitor.correct("postcode", digit)
            visitor.write("name", NAME)
            visitor.correct("name", name)
            visitor.until(partial(lessons_of, client, LINES, visitor.user))
            # A guess that was right teaches nothing.
            assert lessons_of(client, SYMBOLS, visitor.user) == [digit]

        for visitor, digit, name in ((ann, "3", "Änna"), (bob, "8", "Ånna")):
            visitor.write("postcode", [ZIGZAG])
            expect(visitor.best("postcode")).to_have_text(digit)
            visitor.best("postcode").click()
            visitor.write("note", NAME)
            # Each is offered their own spelling, which the starter lacks, and not the other's.
            accented = visitor.page.locator("#note .guess bdi", has_text=re.compile("^[ÄÅ]nna$"))
            expect(accented).to_have_text([name])
            visitor.guess(name, "#note").click()
            visitor.page.get_by_role("textbox", name="Postcode").focus()
            visitor.page.keyboard.type("01")
            visitor.press("Send")
            visitor.sees(f"name: {name} postcode: 7{digit * 2}01 note: {name}", "output")
            assert visitor.fits_its_window()

        ann.page.reload()
        ann.press("Forget my handwriting")
        ann.sees("is forgotten", "output")
        taught = [
            set(lessons_of(client, model, each.user)) for each in (ann, bob) for model in (LINES, SYMBOLS)
        ]
        assert taught == [set(), set(), {"Ånna"}, {"8"}]


@pytest.mark.parametrize(("device", "model"), [(DESKTOP, LINES), (PHONE, SYMBOLS)], ids=["desktop", "phone"])
def test_no_operation_or_field_reaches_the_other_visitors_data(browser, site, client, models, device, model):
    (field, label), mark = ("postcode", "Ж") if model == SYMBOLS else ("name", "Жnna"), 123.456
    with visitors(browser, site, device) as (ann, bob):
        ann.page.locator(f"#{field}").evaluate("pad => pad.among = null")
        ann.write(field, [ZIGZAG] if model == SYMBOLS else NAME)
        ann.correct(field, label)
        (lesson,) = ann.until(lambda: client.history(model, user=ann.user)["samples"])
        drawing = {"model": model, "id": "drawing", "x": [[[mark, 0], [mark, 50]]]}
        assert ann.sends(ann.token, [["append", None, drawing]])[0][0] == 200
        # Without a user too, as the application's own server might hold one.
        client.append(model, "drawing", drawing["x"])

        def what_others_have():
            held = [each for each in client.held(model)["samples"] if each["user"] != bob.user]
            return (
                client.history(model, until=lesson["seq"]),
                client.history(model, user=ann.user),
                sorted(json.dumps(each) for each in held),
                [client.predict(model, lesson["x"], user=user) for user in (ann.user, None)],
                [(each["model"], each["serial"]) for each in client.models()["models"]],
                [client.describe(model)[option] for option in ("paused", "losses", "history", "hold")],
            )

        before = what_others_have()
        assert label in dict(before[3][0]["scores"])
        x = scaled([(x, 1 - y) for x, y in ZIGZAG * 3])
        requests = list(every_request(model, x, ann.user, label, lesson["id"], "drawing"))
        # Her own ink, which would bring out her label and her example if anything did.
        requests += [
            ("predict", name, {**fields, "x": lesson["x"]})
            for op, name, fields in requests
            if op == "predict"
        ]
        assert {op for op, *_ in requests} == REQUESTS.keys()

        # With the example's own rate, the limit would answer in place of the rights.
        token = writer_token(bob.user, claims_of(bob.token)["models"], secret=SECRET, rate=1000)
        answered = set()
        for (op, name, fields), (status, text) in zip(requests, bob.sends(token, requests), strict=True):
            is_allowed = op in RIGHTS and fields.keys() <= RIGHTS[op].fields and name != "user"
            assert status in ((200, 400, 404, 409, 422) if is_allowed else (403,)), (op, name, text)
            answered |= {op} if status == 200 else set()
            # A model of lines answers with any text that it is told to expect.
            secrets = [ann.user, str(mark), *([] if (model, name) == (LINES, "among") else ["Ж"])]
            told = json.dumps(json.loads(text), ensure_ascii=False)
            assert [secret for secret in secrets if secret in told] == [], (op, name, text)
            assert {each["user"] for each in json.loads(text).get("samples", [])} <= {bob.user}
        assert answered == RIGHTS.keys()

        bad = bad_tokens(bob.token, ann.user)
        for name in ("expired", "altered", "unsigned"):
            assert {status for status, _ in bob.sends(bad[name], requests)} == {401}, name
        assert what_others_have() == before
