"""How long training goes on, and the learning rate along the way."""

import math
from typing import NamedTuple

from atomlink.config import TrainSettings

WARM_UP_SHARE = 0.03
# The encoder's default. Each worker learns from this many pairs times the root of those that there are,
_PAIRS_PER_ROOT = 2700
_MOST_EPOCHS = 10  # but past so many epochs it only learns them by heart.


class Budget(NamedTuple):
    """Training ends at the first limit that it meets. None is infinite."""

    pairs: float
    seconds: float

    @classmethod
    def of(cls, settings: TrainSettings, epoch_pairs: int, workers: int) -> "Budget":
        if not (settings.epochs or settings.pairs or settings.minutes):
            by_size = workers * round(_PAIRS_PER_ROOT * math.sqrt(epoch_pairs))
            return cls(min(by_size, _MOST_EPOCHS * epoch_pairs), math.inf)
        pairs = min(settings.epochs * epoch_pairs or math.inf, settings.pairs or math.inf)
        return cls(pairs, 60 * settings.minutes or math.inf)

    def spent(self, pairs: float, seconds: float) -> float:
        """From 0 to 1."""
        return min(1, max(pairs / self.pairs if self.pairs else 1, seconds / self.seconds))

    def __str__(self) -> str:
        limits = (self.pairs, f"{self.pairs:,.0f} pairs"), (self.seconds, f"{self.seconds / 60:g} minute(s)")
        return " or ".join(text for limit, text in limits if math.isfinite(limit))


def rate_at(spent: float, settings: TrainSettings) -> float:
    """The share of the full learning rate, when that share of the budget is spent."""
    if settings.schedule == "constant":
        return 1
    return min(spent / WARM_UP_SHARE, (1 - spent) / (1 - WARM_UP_SHARE))
