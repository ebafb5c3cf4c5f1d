"""What counts of a message is what its author wrote and its reader sees."""

import base64
import random

import pytest

from onlearn_plugins.mail import Mail
from tests.plugins.mail.test_mail import MAIL, PLAIN, encoded, features, multipart, readable


def page(html):
    return b"Content-Type: text/html; charset=utf-8\n\n" + html.encode()


def alternative(*parts, boundary=b"alt"):
    return multipart(*parts, boundary=boundary).replace(b"mixed", b"alternative", 1)


@pytest.mark.parametrize(
    "field",
    [
        b"X-Rspamd-Action: no action",
        b"X-Spamd-Result: default: False [1.00 / 15.00];\n\tBAYES_HAM(-3.00)",
        b"X-MS-Exchange-Organization-SCL: 9",
        b"X-DSPAM-Result: Innocent",
        b"Acme-Gate: clean",
        b"Authentication-Results: mx.example.org; dkim=pass",
        b"Received-SPF: pass",
        b"Delivered-To: ben@example.org",
        b"Received: from localhost ([127.0.0.1]) by mx.example.org; Mon, 1 Mar 2027 10:00:00 +0100",
    ],
)
def test_what_filters_and_the_site_add_is_no_evidence(field):
    for copy in (field + b"\n" + PLAIN, PLAIN.replace(b"\n\n", b"\n" + field + b"\n\n")):
        assert features(copy) == features(PLAIN)


@pytest.mark.parametrize(
    "tag",
    [
        "[SPAM]",
        "***SPAM***",
        "*****SPAM*****",
        "{Spam?}",
        "[EXTERNAL] [Spam 7.1]",
        "SPAM:",
        "[!!SPAM]",
        "**SPAM(5.2)**",
    ],
)
def test_a_verdict_in_the_subject_is_no_evidence(tag):
    assert features(PLAIN.replace(b"Lunch", tag.encode() + b" Lunch")) == features(PLAIN)


def test_a_lists_name_in_the_subject_stays():
    assert readable(b"Subject: [spamtools] [extra] hi\n\n") == "[spamtools] [extra] hi"


def test_the_site_the_recipient_and_the_day_are_no_evidence_but_the_client_is():
    def received(site, day, client="out.sender.example [203.0.113.9]"):
        return (
            f"Received: from mx.{site} (mx.{site} [198.51.100.7])\n\tby store.{site} with LMTP; {day}\n"
            f"Received: from {client} by mx.{site} (Postfix) for <ana@{site}>; {day}\n"
            f"Received: from laptop by out.sender.example for <ana@{site}>; {day}\n"
            f"To: ana@{site}\nDate: {day}\n"
        ).encode() + PLAIN

    old = features(received("old.example", "Tue, 01 Oct 2002 10:00:00 +0100"))
    day = "Mon, 15 Mar 2027 23:59:01 +0100"
    assert features(received("new.test", day)) == old != features(received("new.test", day, "bot.example"))


def test_settings_name_further_fields_to_read_or_ignore():
    marked = b"X-Campaign: 7\n" + PLAIN
    more = Mail(Mail.Settings(fields=("x-CAMPAIGN",)))
    assert features(marked, more) != features(PLAIN, more) == features(marked)
    assert features(b"Precedence: junk\n" + PLAIN, Mail(Mail.Settings(ignore=("Precedence",)))) == features(
        PLAIN
    )


@pytest.mark.parametrize(
    "hidden",
    [
        *(
            f'<div style="{style}"><p>pad <a href=/pad>pad</a></p></div>'
            for style in (
                "display:none",
                "DISPLAY : /**/ NONE !important; display: block",
                "visibility:hidden",
                "opacity:0.01",
                "max-height:0;overflow:hidden",
                "position:absolute;left:-9999px",
                "text-indent:-100em",
                "position:absolute;clip:rect(0,0,0,0)",
                "transform:scale(0)",
                "transform:translateX(-9999px)",
                "position:absolute;left:9999px",
                "d\\isplay:n\\6f ne",
                "display:none;display:bogus",
                "display:" + " " * 300 + "none",
                "content-visibility:hidden",
                "filter:opacity(0)",
                "zoom:0.01",
            )
        ),
        *(
            f'<span style="{style}">pad</span>'
            for style in (
                "font-size:0",
                "font-size:1px",
                "font:400 0/0 serif",
                "font-size:calc(0px)",
                "-webkit-text-fill-color:transparent",
                "color:white;text-shadow:0 0 1px #fff",
                "display:inline-block;height:0;overflow:hidden",
                "color:transparent",
                "color:rgba(0, 0, 0, 0)",
                "color:#FEFEFE",
                "color:white",
                "color:rgb(1 2 3);background:black",
            )
        ),
        "<p hidden>pad</p>",
        "<font color=ffffff><b>pad</b></font>",
        "<table bgcolor=navy><tr><td><font color=#000080>pad</font></table>",
        "<style>.a, #b {display:none}</style><div class='z a'>pad</div><i id=b>pad</i>",
        "<style>@media screen { div > b { font-size: 0 } }</style><div><b>pad</b></div>",
        "<style>@media screen and (min-width:1px){.a{display:none}}</style><p class=a>pad",
        "<style>.a{display:none} @media (max-width:2px){.a{display:block}}</style><p class=a>pad",
        "<style media=screen>:root .a:not(.b){display:none}</style><p class=a>pad",
        "<title>pad</title><template>pad</template><!-- pad --><iframe>pad</iframe>",
        "<img width=1 height=1 alt=pad>",
    ],
)
def test_hidden_text_is_not_read(hidden):
    assert readable(page(f"{hidden}<p>Buy now")) == "Buy now"


@pytest.mark.parametrize(
    "html",
    [
        "<div style='font-size:0'><p style='font-size:14px'>Buy now",
        "<div style='visibility:hidden'><p style='visibility:visible'>Buy now",
        "<body bgcolor=black text=white>Buy now",
        "<div style='background:url(a.png);color:#fff'>Buy now",
        "<table><td style='background-color:#c00'><a style='color:white'>Buy now",
        "<style>p{display:none} p.x{display:block}</style><p class=x>Buy now",
        "<style>p{display:none}</style><p style='display:block'>Buy now",
        "<style>@media print{p{display:none}} p:hover{display:none} ]{display:none}</style><p>Buy now",
        "<style media=print>p{display:none}</style><p>Buy now",
        "<style>p{display:none} @media (min-width:1px){p{display:block}}</style><p>Buy now",
        "<style>.a{display:none} .a:not(.b){display:block}</style><p class=a>Buy now",
        "<p style='color:#fff;text-shadow:0 0 0 #000'>Buy now",
        "<span style='height:0;overflow:hidden'>Buy now",
        "<p style='position:absolute;left:50%;transform:translate(-100%, -100%);zoom:0'>Buy now",
        "<p style='display:none'>pad<p>Buy now",
        "<p style='height:0'>Buy<font color=white> </font>now",
        "B<b></b>u<!-- -->y n<span style='display:none'>xx</span><i>ow</i>",
        "<table><td>Buy<td>now",
        "<img alt='Buy now'>",
        "<img src='data:image/png;base64," + "A" * 400_000 + "'>Buy now",
        "<style>" + "p{margin:0}\n" * 30_000 + "</style>Buy now",
        "<i></i>" * 6_000 + "Buy now",
        "Вuу nоw",
        "B\u200bu\u00ady n\u2060o\ufeffw",
        "Ｂｕｙ 𝐧𝐨𝐰",
        "B\u0336u\u0336y&nbsp;n&shy;ow",
    ],
    ids=lambda html: ascii(html[:50]),
)
def test_what_can_be_seen_is_read_as_it_looks(html):
    assert readable(page(html)) == "Buy now"


@pytest.mark.parametrize("text", ["Buy now", "Urgent: call me"])
def test_a_text_without_a_header_is_read(text):
    assert readable(text.encode()) == text


def test_a_selector_with_many_combinators_is_followed_in_a_deep_page():
    html = "<style>p div div div div, div div div ~ div > div{display:none}</style>%s<div></div><div><div>pad"
    assert [readable(page("Buy now" + html % ("<div>" * depth))) for depth in (4, 3000)] == ["Buy now"] * 2


def test_a_selector_that_could_take_minutes_is_not_followed():
    html = "<style>:is(div div div div){display:none} p{display:none}</style><p>pad</p>%sBuy now"
    assert [readable(page(html % ("<div>" * depth))) for depth in (4, 3000)] == ["", "Buy now"]


def test_words_of_another_script_stay_in_it():
    assert readable(page("привет, κόσμε")) == "привет, κόσμε"


@pytest.mark.parametrize(
    ("raw", "text"),
    [
        (alternative(b"\nharmless", page("Buy")), "Buy"),
        (alternative(page("Buy"), b"\nharmless"), "Buy"),
        (alternative(b"\nBuy", page("")), "Buy"),
        (alternative(b"\nharmless", page("<img src=buy.gif>")), "buy.gif"),
        (
            multipart(alternative(b"\nno", alternative(b"\nno", page("Buy"), boundary=b"in")), b"\nnow"),
            "Buy now",
        ),
        (multipart(encoded(b"message/rfc822", b"From: a@b\r\n\r\nBuy")), "Buy"),
        (multipart(b"Content-Type: message/global\n\nFrom: a@b\n\nBuy"), "Buy"),
        (multipart(b"\n" + encoded(b"text/plain", b"Buy")).replace(b"mixed", b"digest"), "Buy"),
        (b"Content-Transfer-Encoding: base64 (comment)\n\nQnV5", "Buy"),
        (b"Content-Transfer-Encoding: (not base64) 7bit\n\nBuy", "Buy"),
        (b"Content-Transfer-Encoding: base64\n\nQg==\ndXk=", "Buy"),
        (encoded(b"application/octet-stream; name=a.HTM", b"<p>Buy"), "a.HTM Buy"),
    ],
    ids=range(12),
)
def test_the_parts_that_are_shown_are_read(raw, text):
    assert readable(raw) == text


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("windows-874", "cp874", "สวัสดี"),
        ("iso-8859-8-i", "iso8859-8", "שלום"),
        ("windows-31j", "cp932", "髙橋"),
        ("gb2312", "gbk", "镕發票"),
        ("ks_c_5601-1987", "cp949", "똠방"),
        ("iso-8859-1", "cp1252", "€5"),
        ("iso-2022-kr", "iso2022_kr", "한국"),
    ],
)
def test_a_charset_is_known_by_the_name_that_mail_uses(label, codec, text):
    body, name = text.encode(codec), label.encode()
    assert readable(b"Content-Type: text/plain; charset=%s\n\n%s" % (name, body)) == text
    assert readable(b"Content-Type: text/html\n\n<meta charset='%s'>%s" % (name, body)) == text
    assert readable(b"Subject: =?%s?B?%s?=\n\n" % (name, base64.b64encode(body))) == text


@pytest.mark.parametrize(
    ("text", "pair"), [("代开发票优惠", "发 票"), ("今すぐ無料で", "無 料"), ("รับเงินฟรี", "ฟ ร")]
)
def test_scripts_without_spaces_give_letters_and_their_pairs(text, pair):
    assert {pair, pair[0]} <= set(MAIL.words(f"\n{text}").values())


def test_punctuation_does_not_make_another_word():
    assert {"cheap", "!!!"} <= set(MAIL.words("\n(cheap)\n cheap!!!").values())


def test_any_style_and_markup_give_features():
    chance = random.Random(0)
    markup = "<p style=' <style> </style> '> @media <a href <svg> <select> <table> 9e9 1px display:none"
    pieces = [*markup.split(), *"{}:;,()!#.%-0*>[]\\\0é ", "color:", "rgba(", "hsl(", "font:", "opacity:"]
    more = "var(--a) --a: calc( clamp( / < = & ~ + :not( :is( :hover @supports @layer width not and"
    pieces += more.split()
    for _ in range(1500):
        noise = "".join(chance.choices(pieces, k=12))
        assert features(page(f'<style>{noise}</style><p style="{noise}">a{noise}'))
