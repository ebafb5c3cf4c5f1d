"""A person at the page."""

import math
from urllib.parse import urlencode

import numpy as np
from playwright.sync_api import expect

from tests.gateways.console.running import TOKEN

CIRCLE = [(0.5 + 0.3 * math.cos(step / 2), 0.5 + 0.3 * math.sin(step / 2)) for step in range(14)]
ZIGZAG = [(0.2, 0.7), (0.35, 0.3), (0.5, 0.7), (0.65, 0.3), (0.8, 0.7)]
DESKTOP = {"viewport": {"width": 1200, "height": 900}}
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
# An answer may have to wait while a learner's kernels are compiled.
PATIENCE_MS = 180_000


class Visit:
    pad = ".pad"

    def __init__(self, page, console):
        self.page, self.console = page, console
        self.faults, self.requests = [], []
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("console", lambda line: "Failed to load" in line.text or self.faults.append(line.text))
        page.on("request", lambda request: self.requests.append(request.url))

    def open(self, model="", tab=""):
        self.page.goto(f"{self.console.url}#{urlencode({'token': TOKEN, 'model': model, 'tab': tab})}")
        if model:
            expect(
                self.page.locator(f'.tabs [aria-current][href$="tab={tab or "overview"}"]')
            ).to_be_visible()

    def press(self, name, within="body"):
        self.page.locator(within).get_by_role("button", name=name, exact=True).first.click()

    def sees(self, text, within="body"):
        expect(self.page.locator(within).first).to_contain_text(text)

    def on_pad(self, points):
        box = self.page.locator(self.pad).bounding_box()
        return [{"x": box["x"] + x * box["width"], "y": box["y"] + y * box["height"]} for x, y in points]

    def draw(self, points, lift=True):
        first, *rest = self.on_pad(points)
        self.page.mouse.move(**first)
        self.page.mouse.down()
        for point in rest:
            self.page.mouse.move(**point)
        if lift:
            self.page.mouse.up()

    def touch(self, points):
        inputs = self.page.context.new_cdp_session(self.page)
        for step, point in enumerate(self.on_pad(points)):
            kind = "touchMove" if step else "touchStart"
            inputs.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
        inputs.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        inputs.detach()

    def teach(self, label, within="body"):
        self.page.locator(f"{within} form.inline input").first.fill(label)
        self.press("Teach", within)

    def freeze(self):
        """Stops the page's polling, so that it acts on what it has shown so far."""
        self.page.evaluate("Object.defineProperty(document, 'hidden', {value: true, configurable: true})")

    def thaw(self):
        self.page.evaluate("delete document.hidden")

    def loses_the_reply_to(self, op):
        def lose(route):
            route.fetch()
            route.abort()

        self.page.route(f"**/v1/{op}", lose, times=1)

    def delays(self, op):
        """The next such request waits in the list that this gives."""
        waiting = []
        self.page.route(f"**/v1/{op}", lambda route: waiting.append(route), times=1)
        return waiting

    def middle_of(self, locator):
        expect(locator).to_be_visible()
        box = locator.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def double_clicks(self, locator, between):
        """Slowly enough for the page to change under the pointer, which `between` waits for."""
        self.page.mouse.move(*self.middle_of(locator))
        for count in (1, 2):
            self.page.mouse.down(click_count=count)
            self.page.mouse.up(click_count=count)
            if count == 1:
                between()

    def guess(self, label, within="body"):
        return self.page.locator(f"{within} .guess", has=self.page.locator(f'bdi:text-is("{label}")')).first

    def fits_its_window(self):
        return self.page.evaluate("document.documentElement.scrollWidth") <= self.page.viewport_size["width"]


def visiting(browser, console, **device):
    with browser.new_context(**device) as context:
        visit = Visit(context.new_page(), console)
        yield visit
    assert visit.faults == []
    assert [
        url for url in visit.requests if not url.startswith(console.url) or "planted" in url.split("#")[0]
    ] == []


def scaled(points, by=100):
    return [[[by * x, by * y] for x, y in points]]


def on_wide_pad(strokes, aspect):
    """As shares of the pad's sides, with a third of the points, since each takes a call."""
    points = np.concatenate(strokes)[:, :2]
    sides = np.array([aspect, 1])
    scale = min(np.array([0.9, 0.35]) * sides / np.ptp(points, axis=0))
    fewer = (np.vstack([stroke[::3], stroke[-1:]])[:, :2] for stroke in strokes)
    return [((stroke - points.min(axis=0)) * scale / sides + [0.04, 0.1]).tolist() for stroke in fewer]


def drift(client, model):
    """Makes a model whose alarm is up, and gives the alarm's seq."""
    client.create(model, "vector", "widrow_hoff")
    client.learn_many(model, [[1, 0], [0, 1]] * 300, ["a", "b"] * 300)
    client.learn_many(model, [[1, 0], [1, 0], [0, 1], [0, 1]] * 50, ["a", "b", "a", "b"] * 50)
    return client.describe(model)["alarms"][0]["seq"]
