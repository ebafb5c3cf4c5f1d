"""The `mail` extractor."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from onlearn.sdk import Extractor, Rejected, Settings, Tokens
from onlearn_plugins.mail.parts import normalised, without_unread
from onlearn_plugins.mail.reading import read_message
from onlearn_plugins.mail.tokens import TEXT_BYTES, tokenise

# Below this, looking for attachments costs more than storing them.
_WORTH_REDUCING = 16 * 1024


class MailSettings(Settings, frozen=True):
    # Pairs and grams repeat the words' evidence: a margin learner gains by them, and naive Bayes loses.
    tokens: Annotated[
        tuple[Literal["words", "pairs", "grams"], ...],
        Meta(min_length=1, description="Which of words, pairs of words and runs of four bytes to count."),
    ] = ("words",)


class Mail(Extractor):
    """Tokens of a raw mail message's header and of its readable text.

    Any bytes are a message. Of an attachment only the type and the file name count, so the bodies of
    attachments are not stored, unless the whole message is small.
    """

    name = "mail"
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
        if type(x) not in (bytes, str):
            raise Rejected("x must be a raw mail message, as bytes or text")
        header, text = read_message(_message(x), TEXT_BYTES)
        wanted = self.settings.tokens
        return tokenise(header, text, "words" in wanted, "pairs" in wanted, "grams" in wanted)

    def reduce(self, x: Any) -> Any:
        if type(x) not in (bytes, str) or len(x) < _WORTH_REDUCING:
            return x
        message = _message(x)
        reduced = without_unread(message)
        if len(reduced) == len(message):
            return x
        return reduced[1:] if type(x) is bytes else reduced[1:].decode()


def _message(x: bytes | str) -> bytes:
    return normalised(x.encode(errors="replace") if isinstance(x, str) else x)
