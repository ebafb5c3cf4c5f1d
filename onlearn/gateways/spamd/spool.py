"""Lessons that could not be given when they were made, which wait in a folder.

A file has the label, a space and the user on its first line, and then the message. Files are taught in the
order of their names, and one whose name begins with a dot is still being written.
"""

import os
import stat
import threading
import time
from contextlib import suppress
from pathlib import Path

import structlog

from onlearn.client.plans import carry_out
from onlearn.client.sync import Client
from onlearn.mail.teaching import teach_plan
from onlearn.mail.verdict import LABELS
from onlearn.protocol.errors import Conflict, Invalid, TooLarge

log = structlog.get_logger()

_ABANDONED_SECONDS = 24 * 3600


class LessonSpool:
    def __init__(self, folder: Path, client: Client, model: str, max_size: int) -> None:
        self._folder, self._client, self._model, self._max_size = folder, client, model, max_size
        self._lock = threading.Lock()

    def deliver(self) -> None:
        """Stops at the daemon's first refusal that may pass, so that no correction overtakes its lesson."""
        with self._lock:
            for path in sorted(self._folder.iterdir()):
                try:
                    if not path.name.startswith("."):
                        self._teach(path)
                    elif path.lstat().st_mtime < time.time() - _ABANDONED_SECONDS:
                        path.unlink()
                except FileNotFoundError:
                    continue
                except OSError as error:
                    log.warning("spool_unreadable", cause=error.strerror)

    def _teach(self, path: Path) -> None:
        try:
            head, _, message = self._read(path).partition(b"\n")
            label, _, user = head.decode(errors="backslashreplace").partition(" ")
            if label not in LABELS or not user:
                raise Invalid("a file must begin with spam or ham, a space and a user")
            changed = carry_out(teach_plan(self._model, message, user, label), self._client.request)[
                "changed"
            ]
            log.info("mail_taught", label=label, changed=changed, size=len(message))
        except (Invalid, TooLarge, Conflict) as error:
            log.warning("spooled_lesson_dropped", cause=error.message)
        with suppress(FileNotFoundError):
            path.unlink()

    def _read(self, path: Path) -> bytes:
        """Others write here, so a name may be a link to a file that only we may read, or a pipe."""
        if not stat.S_ISREG(path.lstat().st_mode):
            raise Invalid("only plain files are lessons")
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            content = file.read(self._max_size + 1) or b""
        if len(content) > self._max_size:
            raise TooLarge("the message is over --max-size")
        return content
