"""The `mail` extractor."""

from functools import cached_property
from typing import Annotated, Any, Literal

from msgspec import Meta

from onlearn.sdk import Extractor, Rejected, Samples, Settings, Tokens
from onlearn_plugins.mail import first_reading, structure
from onlearn_plugins.mail.header import AUTHORS_FIELDS, sender_in
from onlearn_plugins.mail.letters import spaced
from onlearn_plugins.mail.parts import header_at, normalised
from onlearn_plugins.mail.reading import read_message, stand_ins
from onlearn_plugins.mail.tokens import TEXT_BYTES, name_tokens, tokenise

# Below this, looking for attachments costs more than storing them.
_WORTH_REDUCING = 16 * 1024

_FieldNames = tuple[Annotated[str, Meta(pattern=r"\A[!-9;-~]{1,80}\Z")], ...]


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
    fields: Annotated[
        _FieldNames, Meta(max_length=100, description="Further header fields to read, by name.")
    ] = ()
    ignore: Annotated[
        _FieldNames,
        Meta(max_length=100, description="Header fields not to read, such as one that your site rewrites."),
    ] = ()
    reading: Annotated[
        Literal[1, 2],
        Meta(
            description="The version of its tokens. Models from release 0.1 have 1, which reads hidden "
            "text and nearly every header field, whatever `fields` and `ignore` say."
        ),
    ] = 2


class Mail(Extractor):
    """Tokens of what a mail message's author wrote, and its reader sees.

    `x` is a raw message, as bytes or text, and any bytes are a message. It reads 20,000 bytes of text: the
    subject, then each part by its charset. Where a message has alternative versions it reads the one that a
    mail program shows, and of HTML the visible text, the `alt` texts and the links. Invisible characters are
    dropped, and look-alike letters are read as the letters that they imitate. Where a script has no spaces,
    letters stand in for words.

    Of the header it reads the fields that authors and mailing lists write. What filters and the receiving
    site add changes nothing, and neither do the recipient, the day, line ends or an mbox `From ` line.

    Of an attachment only the type, the name and a hash count, so attachments are not stored, unless the whole
    message is small. In a model of `mail`, users' names ignore case.
    """

    name = "mail"
    version = 2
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

    @classmethod
    def upgrade_settings(cls, version: int, settings: dict[str, Any]) -> dict[str, Any]:
        return {**settings, "reading": 1}

    def extract(self, x: Any) -> Tokens:
        return self.extract_many([x])

    def extract_many(self, xs: Samples) -> Tokens:
        for index, x in enumerate(xs):
            if type(x) not in (bytes, str):
                raise Rejected("x must be a raw mail message, as bytes or text", index)
        return tokenise(map(self._texts, xs), self._kinds)

    def words(self, x: Any) -> dict[int, str]:
        return name_tokens(*self._texts(x), self._kinds)

    def same(self, x: Any, other: Any) -> bool:
        """Delivery and storage add to the header, change line ends, and quote lines that begin with From."""
        return first_reading.essence(_message(x)) == first_reading.essence(_message(other))

    def reduce(self, x: Any) -> Any:
        if type(x) not in (bytes, str) or len(x) < _WORTH_REDUCING:
            return x
        message = _message(x)
        reduced = (first_reading if self.settings.reading == 1 else structure).without_unread(message)
        if len(reduced) == len(message):
            return x
        return reduced[1:] if type(x) is bytes else reduced[1:].decode()

    @cached_property
    def _kinds(self) -> tuple[str, ...]:
        return self.settings.tokens if self.settings.reading == 1 else (*self.settings.tokens, "marks")

    @cached_property
    def _fields(self) -> frozenset[bytes]:
        read, ignored = (*AUTHORS_FIELDS, *self.settings.fields), map(str.lower, self.settings.ignore)
        return frozenset(name.encode() for name in set(map(str.lower, read)) - set(ignored))

    def _texts(self, x: bytes | str) -> tuple[bytes, bytes, bytes]:
        message = _message(x)
        if self.settings.reading == 1:
            header, text = first_reading.read_message(message, TEXT_BYTES)
            return header, text, sender_in(header)
        header, text = read_message(message, TEXT_BYTES, self._fields)
        sender = sender_in(header_at(message, 1)[0]) if b"from" in self._fields else b""
        return header, spaced(text) + stand_ins(message, text), sender


def _message(x: bytes | str) -> bytes:
    return normalised(x.encode(errors="replace") if isinstance(x, str) else x)
