"""One request on its way through the engine."""

from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

from msgspec import Struct

from onlearn.store.receipts import Once


class NeedsWorker(Exception):
    """The request would hold up the serving thread. Nothing has changed: run it again on a worker."""


class RequestContext(Struct, eq=False):
    size: int = 0
    once: Once | None = None
    # The name of the sender's key, where there are keys.
    key: str | None = None
    # That key reaches only the models whose names begin so.
    prefix: str = ""
    # Whether that key may see other people's samples.
    reads_history: bool = True
    on_serving_thread: bool = False
    # The commit that the reply must wait for.
    durable: Future[Any] | None = None
    # The id of the model that served it.
    model: int = 0
    # Those of the lessons that it coalesces.
    further_onces: Sequence[Once] = ()

    @property
    def onces(self) -> Sequence[Once]:
        return self.further_onces if self.once is None else (self.once, *self.further_onces)

    def reaches(self, name: str | None) -> bool:
        return name is not None and name.startswith(self.prefix)

    def require_worker(self) -> None:
        """For a prediction or lesson that turns out slow. Its handle checks that nothing has changed yet."""
        if self.on_serving_thread:
            raise NeedsWorker
