"""Says which predictions need not wait for a client's own lessons, should a long job hold those up."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from onlearn.protocol.operations import kind_of
from onlearn.protocol.operations.samples import PassingRequest
from onlearn.protocol.requests import Ordering


class Overtaking:
    def __init__(self) -> None:
        # The unanswered requests: by model, by model and id, and by model those that nothing may overtake.
        self._open: Counter[tuple[Any, ...]] = Counter()

    @contextmanager
    def marked(self, request: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """Lasts until the request is answered."""
        kind, model = kind_of(request), request.get("model")
        if not isinstance(model, str):
            yield request
            return
        given = request.get("ids")
        ids = [request.get("id"), *(given if isinstance(given, Collection) else ())]
        own: list[tuple[Any, ...]] = [("id", model, id) for id in ids if isinstance(id, str)]
        is_ours_to_say = issubclass(kind, PassingRequest) and "overtake" not in request
        if is_ours_to_say and self._open["ahead", model] and not self._open["barrier", model]:
            # What is said about one id stays in order.
            request = request if any(map(self._open.get, own)) else {**request, "overtake": True}
        if kind.may_be_overtaken:
            own.append(("ahead", model))
        elif not issubclass(kind, PassingRequest) and (kind.changes or kind.ordering is not Ordering.PASSING):
            own.append(("barrier", model))
        self._open.update(own)
        try:
            yield request
        finally:
            for mark in own:
                self._open[mark] -= 1
                if not self._open[mark]:
                    del self._open[mark]
