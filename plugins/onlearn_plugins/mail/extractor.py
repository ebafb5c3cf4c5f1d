"""The `mail` extractor."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from onlearn.sdk import Extractor, Rejected, Samples, Settings, Tokens
from onlearn_plugins.mail.parts import normalised, without_unread
from onlearn_plugins.mail.reading import essence, read_message, sender_in
from onlearn_plugins.mail.tokens import TEXT_BYTES, name_tokens, tokenise

# Below this, looking for attachments costs more than storing them.
_WORTH_REDUCING = 16 * 1024


class MailSettings(Settings, frozen=True):
    tokens: Annotated[
        tuple[Literal["words", "pairs", "grams", "sender"], ...],
        Meta(
            min_length=1,
            max_length=4,
            description="What to count: `words`, `pairs` of words, `grams` of four bytes, and the `sender`'s "
            "address. Words alone are several times as quick for a learner other than `spam`.",
        ),
    ] = ("words", "pairs", "grams", "sender")


class Mail(Extractor):
    """Tokens of a raw mail message's header and of its readable text.

    `x` is a raw message, as bytes or text, and any bytes are a message. It reads the first 8,000 bytes of
    the header and 20,000 of the text: the subject, then each part by its charset, HTML as its visible text
    and links. Line ends, an mbox `From ` line and verdict fields (`X-Spam-*`, `X-Bogosity`) change nothing.

    Of an attachment only the type and the file name count, so the bodies of attachments are not stored,
    unless the whole message is small.
    """

    name = "mail"
    sample_type = "message"
    kind = Tokens
    Settings = MailSettings
    recommends = ("spam", "naive_bayes")
    examples = (
        b"From: ana@example.org\r\nSubject: Minutes\r\n\r\nThe notes from Tuesday are on the wiki.\r\n",
        b"Subject: =?utf-8?q?Gewinn_f=C3=BCr_Sie?=\nContent-Type: text/html\n\n<a href='/win'>Claim</a> it",
        "Content-Type: image/png; name=scan.png\nContent-Transfer-Encoding: base64\n\niVBORw==\n",
        "\nlunch?",
    )

    def extract(self, x: Any) -> Tokens:
        return self.extract_many([x])

    def extract_many(self, xs: Samples) -> Tokens:
        for index, x in enumerate(xs):
            if type(x) not in (bytes, str):
                raise Rejected("x must be a raw mail message, as bytes or text", index)
        return tokenise(map(_texts, xs), self.settings.tokens)

    def words(self, x: Any) -> dict[int, str]:
        return name_tokens(*_texts(x), self.settings.tokens)

    def same(self, x: Any, other: Any) -> bool:
        """Delivery and storage add to the header, change line ends, and quote lines that begin with From."""
        return essence(_message(x)) == essence(_message(other))

    def reduce(self, x: Any) -> Any:
        if type(x) not in (bytes, str) or len(x) < _WORTH_REDUCING:
            return x
        message = _message(x)
        reduced = without_unread(message)
        if len(reduced) == len(message):
            return x
        return reduced[1:] if type(x) is bytes else reduced[1:].decode()


def _texts(x: bytes | str) -> tuple[bytes, bytes, bytes]:
    header, text = read_message(_message(x), TEXT_BYTES)
    return header, text, sender_in(header)


def _message(x: bytes | str) -> bytes:
    return normalised(x.encode(errors="replace") if isinstance(x, str) else x)
