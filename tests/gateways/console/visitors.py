"""Visitors of examples/form."""

from contextlib import ExitStack, contextmanager
from random import Random

from onlearn.datasets.hands import Hand
from tests.gateways.console.browsing import PHONE, Visit, on_wide_pad
from tests.gateways.console.writing import claims_of
from tests.support.daemons import eventually

LINES, SYMBOLS = "form/lines", "form/symbols"
SEVEN = [(0.3, 0.18), (0.5, 0.18), (0.68, 0.18), (0.55, 0.45), (0.42, 0.72)]
NAME = Hand(Random(3)).write("Anna")

SEND_ALL = """async ([gateway, token, requests]) => {
  const answers = [];
  for (const [op, , fields] of requests) {
    const request = {method: "POST", headers: {Authorization: `Bearer ${token}`}};
    const reply = await fetch(`${gateway}v1/${op}`, {...request, body: JSON.stringify(fields)});
    answers.push([reply.status, await reply.text()]);
  }
  return answers;
}"""


class Visitor(Visit):
    def __init__(self, page, site):
        super().__init__(page, site[1])
        page.goto(site[0])
        self.token = page.evaluate("fetch('token').then(reply => reply.text())")
        self.user = claims_of(self.token)["sub"]

    def write(self, field, strokes):
        self.pad = f"#{field} .pad"
        self.page.locator(f"#{field}").scroll_into_view_if_needed()
        box = self.page.locator(self.pad).bounding_box()
        for stroke in strokes if field == "postcode" else on_wide_pad(strokes, box["width"] / box["height"]):
            self.touch(stroke) if self.page.viewport_size == PHONE["viewport"] else self.draw(stroke)

    def best(self, field):
        return self.page.locator(f"#{field} .guess bdi").first

    def correct(self, field, text):
        self.press("Correct…", f"#{field}")
        self.page.locator(f"#{field}").get_by_label("What you wrote").fill(text)
        self.press("Accept", f"#{field}")

    def until(self, condition):
        """The browser's events are handled meanwhile."""
        return eventually(lambda: self.page.evaluate("true") and condition())

    def sends(self, token, requests):
        """From another tab of theirs, since it would be slow to report each request to the listeners."""
        with self.page.context.new_page() as tab:
            tab.goto(self.page.url)
            return tab.evaluate(SEND_ALL, [self.console.url, token, requests])


@contextmanager
def visitors(browser, site, device, count=2):
    with ExitStack() as stack:
        present = [
            Visitor(stack.enter_context(browser.new_context(**device)).new_page(), site) for _ in range(count)
        ]
        yield present
    for each in present:
        assert each.faults == []
        assert [url for url in each.requests if not url.startswith((site[0], site[1].url))] == []


def lessons_of(client, model, user):
    return [each["y"] for each in client.history(model, user=user)["samples"]]
