"""Times calls one after another. The clock stands still while an answer is checked."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

_FEWEST_CALLS = 3
_WARM_UP_SHARE = 0.25


@dataclass(frozen=True)
class Work:
    call: Callable[[], Any]
    check: Callable[[Any], None]

    def warm_up(self, seconds: float) -> None:
        """Prepares for a measurement of `seconds`."""
        self.times(seconds * _WARM_UP_SHARE, fewest=1)

    def times(self, seconds: float, fewest: int = _FEWEST_CALLS) -> list[float]:
        """Each call's time. It stops after `seconds`, checks included."""
        times: list[float] = []
        end = time.perf_counter() + seconds
        while len(times) < fewest or time.perf_counter() < end:
            start = time.perf_counter()
            answer = self.call()
            times.append(time.perf_counter() - start)
            self.check(answer)
            del answer  # Or the next call could not use its memory.
        return times

    def median(self, seconds: float) -> float:
        self.warm_up(seconds)
        return statistics.median(self.times(seconds))
