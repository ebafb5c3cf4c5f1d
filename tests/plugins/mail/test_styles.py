"""Each page shows "Buy now" in a browser, and never "pad"."""

import pytest

from tests.plugins.mail.test_evidence import page
from tests.plugins.mail.test_mail import readable

_HOLDING = [
    "@media (orientation:landscape)",
    "@media not print",
    "@media screen and (color), print",
    "@media (width >= 1px)",
    "@media (100px < width <= 200em)",
    "@media (min-height:1px) and (-webkit-min-device-pixel-ratio:0)",
    "@media (min-resolution:1dpi) and (min-aspect-ratio: 1 / 9)",
    "@media ((max-width:1px) or (prefers-color-scheme:light))",
    "@media not (prefers-reduced-motion)",
    "@media screen and (not (monochrome))",
    "@media screen and not (grid)",
    "@media(min-width:calc(1px + 2px))",
    "@m\\65 dia all",
    "@supports (display:grid)",
    "@supports not (display:bogus)",
    "@layer base",
]
_FAILING = [
    "@media (orientation:portrait)",
    "@media not screen",
    "@media (width < 400px)",
    "@media (prefers-color-scheme:dark)",
    "@media (bogus:1)",
    "@media not (bogus)",
    "@media (min-width:bogus)",
    "@media screen and",
    "@media (min-resolution:2dppx)",
    "@supports (bogus:1)",
    "@supports not (display:grid)",
    "@keyframes a",
]
_MATCHING = [
    "p:nth-child(2)", "p:nth-last-child(n + 1).x", "p:first-of-type", ".x:not(:hover)", ":is(.y, .x)",
    ":where(div > p)", "p:has(b)", "div:not(:target) .x:not(.y, .z)", "p > :is(b)", "i + p", "i ~ *",
    "[title='a, b > c']", "html body div p:only-of-type", "div :dir(ltr)",
]  # fmt: skip
_MISSING = ["p:hover", "p:focus-within", "p::before", "p:bogus", "p:nth-child(3)", "b p", "p + p", "body > p"]
_BODY = "<div><i></i> <!-- --><p class=x title='a, b > c'><b>%s</b></p></div>"

PAGES = [
    *(f"<style>{head}{{.x{{display:none}}}}</style>{_BODY % 'pad'}Buy now" for head in _HOLDING),
    *(f"<style>{head}{{.x{{display:none}}}}</style>{_BODY % 'Buy now'}" for head in _FAILING),
    *(f"<style>{selector}{{display:none}}</style>{_BODY % 'pad'}Buy now" for selector in _MATCHING),
    *(f"<style>{selector}{{display:none}}</style>{_BODY % 'Buy now'}" for selector in _MISSING),
    *(
        f"<style>{sheet}</style>{_BODY % 'pad'}Buy now"
        for sheet in (
            ":root{--a:none} .x{display:var(--a)}",
            ":root{--a:none;--A:block} .x{display:VAR(--a)}",
            "div{--b:var(--a);--a:0px} .x{--a:20px;font-size:var(--b)}",
            ".x{display:var(--no, var(--none, none))}",
            ".x{--a:255;color:rgb(var(--a),var(--a),var(--a))}",
            ".x{--a:3px;font-size:calc(var(--a) * 2 - 6px)}",
            ".x{--a:none!important;--a:block;display:var(--a)!important} p.x{display:block}",
            ".x{font-size:min(1px, 2em)}",
            ".x{font-size:clamp(0px, (20px + 4px) / 2, 1px)}",
            ".x{font-size:0ch}",
            ".x{font-size:1e-3px}",
            ".x{font-size:.1vmin}",
            ".x{scale:1 0}",
            ".x{transform:scale(1, 0)}",
            ".x{translate:-9999px}",
            ".x{margin:0 0 0 -9999px}",
            ".x{position:absolute;inset:-9999px auto auto}",
            ".x{color:red;background:currentcolor}",
            "div{ .x{display:none} }",
            "p{color:red; &.x{ @media screen{display:none} } }",
            ".x{display:none; b{color:red} }",
            ".x{display:none",
            ".x{color:#000} .x{display:block;color:#fff}",
            "div p{display:none} p{display:block}",
            "p{display:none} @layer{.x{display:block}}",
            "p{display:none} :where(.x){display:block}",
            "".join(f".a{at}{{display:none}}" for at in range(2000)) + ".x{display:none}",
        )
    ),
    *(
        f"<style>{sheet}</style>{_BODY % 'Buy now'}"
        for sheet in (
            ".x{display:var(--no)}",
            ":root{--a:none} div{--a:block} .x{display:var(--a)}",
            ".x{--a:var(--b);--b:var(--a);font-size:var(--a)}",
            ".x{font-size:max(0px, 14px)}",
            ".x{font-size:calc(100% - 1px)}",
            ".x{transform:scale(-1, 1);margin:-2px auto}",
            ".x{display:none} @supports (gap:1px){.x{display:block}}",
            ".x{display:none} @scope (div){.x{display:block}}",
            "span{ .x{display:none} }",
            "@layer{.x{display:none}} p{display:block}",
        )
    ),
    "<style>a:link{display:none}</style><a href=pad>pad</a>Buy now",
    "<p style='" + "top:0;" * 1000 + "display:none'>pad</p>Buy now",
    "<details>pad<summary>Buy</summary><p>pad</p>pad</details><details open>now</details>",
    "<dialog>pad</dialog><p popover>pad</p><dialog open>Buy now",
]


@pytest.mark.parametrize("html", PAGES, ids=lambda html: html.removeprefix("<style>")[:50])
def test_a_page_is_read_as_a_browser_shows_it(html):
    assert readable(page(html)) == "Buy now"
