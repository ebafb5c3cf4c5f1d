"""The score from which mail is spam: the site's, and those of users who want another."""

import tomllib
from pathlib import Path

from onlearn.mail.verdict import THRESHOLD
from onlearn.protocol.errors import Invalid

# A user's own report scores 10, and must still be spam for that user.
LOWEST, HIGHEST = 0.1, 10.0


class Thresholds:
    def __init__(self, site: float = THRESHOLD, file: Path | None = None) -> None:
        self._site, self._file = site, file
        self._users: dict[str, float] = {}
        self._content = b""
        self.refresh()

    def of(self, user: str | None) -> float:
        # Scores are printed to a tenth, and clients compare what is printed.
        return round(self._users.get((user or "").lower(), self._site), 1)

    def refresh(self) -> None:
        """Reads the file again. If it is bad, the thresholds stay as they were."""
        if self._file is None:
            return
        try:
            if (content := self._file.read_bytes()) == self._content:
                return
            table = tomllib.loads(content.decode("utf-8-sig"))
        except OSError as error:
            raise Invalid(f"cannot read {self._file}: {error.strerror}") from None
        except ValueError as error:
            raise Invalid(f'{self._file}: {error}; write lines such as "ana@example.org" = 6.5') from None
        for number, value in enumerate(table.values(), 1):
            if type(value) not in (int, float) or not LOWEST <= value <= HIGHEST:
                raise Invalid(
                    f"{self._file}, entry {number}: write a name in quotes and a number from {LOWEST} to "
                    f'{HIGHEST:g}, such as "ana@example.org" = 6.5'
                )
        users = {user.lower(): float(value) for user, value in table.items()}
        if len(users) < len(table):
            raise Invalid(f"{self._file}: two names differ only in case, and are one mailbox; remove one")
        self._users, self._content = users, content
