"""How fast one writer may go: a token bucket for each kind of work."""

import math
import time
from collections.abc import Callable
from enum import Enum

from onlearn.protocol.errors import Busy


class Effort(Enum):
    """With how many a second, and how many at once after a pause."""

    REQUESTS = 40, 200
    LESSONS = 2, 200
    # These two read the history while the model's lessons wait.
    LISTINGS = 1 / 2, 30
    ERASURES = 1 / 30, 10


class Allowance:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        # When each bucket will be full again.
        self._full_at = dict.fromkeys(Effort, -math.inf)

    @property
    def is_full(self) -> bool:
        return max(self._full_at.values()) <= self._clock()

    def spend(self, effort: Effort, cost: float, rate: float) -> None:
        """What costs more than a bucket holds needs a full one, and leaves a debt."""
        now, (per_second, burst) = self._clock(), effort.value
        owed, seconds = max(self._full_at[effort] - now, 0), cost / (per_second * rate)
        if (wait := min(owed + seconds - burst / per_second, owed)) > 1e-6:
            raise Busy(
                f"too many {effort.name.lower()} for one writer; try again in {math.ceil(wait)} s",
                retry_after=math.ceil(1000 * wait) / 1000,
            )
        self._full_at[effort] = now + owed + seconds
