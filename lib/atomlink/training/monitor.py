"""What a run shows: a progress bar, an estimate, a JSON Lines file and TensorBoard events."""

import json
import time
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from atomlink.console import Bar, duration, say
from atomlink.model_store import EVENTS, METRICS
from atomlink.storage import Location
from atomlink.training.budget import Budget
from atomlink.training.checkpoints import Position

_WARM_UP_STEPS = 3  # They build the graph, so they say nothing about speed.
_ESTIMATE_AFTER_SECONDS = 5
_RECORD_EVERY_SECONDS = 60


class Monitor:
    """Only the first rank's is `active`."""

    def __init__(
        self, folder: Location, bar: Bar, budget: Budget, epoch_pairs: int, workers: int, active: bool
    ) -> None:
        self._folder, self._bar, self._active = folder, bar, active
        self._budget, self._epoch_pairs, self._workers = budget, epoch_pairs, workers
        self._steps = self._pairs = 0
        self._seconds = self._clock = 0.0
        self._loss: float | None = None
        self._estimated = False
        self._recorded = time.monotonic()

    @property
    def pairs_per_second(self) -> float:
        return self._pairs / self._seconds if self._seconds else 0

    def after_step(self, position: Position, loss: float, pairs: int) -> None:
        self._steps += 1
        self._loss = loss if self._loss is None else 0.98 * self._loss + 0.02 * loss
        seconds, self._clock = position.seconds - self._clock, position.seconds
        if self._steps <= _WARM_UP_STEPS or not self._active:
            return
        self._pairs += pairs
        self._seconds += seconds
        done, budget = position.epoch * self._epoch_pairs + position.pairs_into_epoch, self._budget
        left = max(
            0, min((budget.pairs - done) * self._seconds / self._pairs, budget.seconds - position.seconds)
        )
        if not self._estimated and self._seconds > _ESTIMATE_AFTER_SECONDS:
            self._estimated = True
            say(f"train: estimated cost {duration(left)}, or {left * self._workers / 3600:.2f} worker-hours")
        self._bar.update(
            round(1000 * budget.spent(done, position.seconds)),
            1000,
            f"epoch {position.epoch + 1}, loss {self._loss:.4f}, "
            f"{self.pairs_per_second:,.0f} pairs/s, {duration(left)} left",
        )
        if time.monotonic() - self._recorded > _RECORD_EVERY_SECONDS:
            self._record(position, {"loss": self._loss})

    def after_epoch(self, position: Position, epoch: int, measures: dict[str, float]) -> None:
        if self._active:
            self._record(position, measures)
            shown = ", ".join(f"{name.replace('_', ' ')} {value:.4f}" for name, value in measures.items())
            say(f"train: epoch {epoch}, {shown.replace('f1', 'F1')}")

    def _record(self, position: Position, measures: dict[str, Any]) -> None:
        """Rewrite both files from the history, so a resumed run repeats nothing and S3 works too."""
        self._recorded = time.monotonic()
        epochs = position.epoch + position.pairs_into_epoch / self._epoch_pairs
        place = {"step": position.steps, "time": time.time(), "epoch": epochs}
        position.history.append(place | {"pairs_per_second": self.pairs_per_second} | measures)
        (self._folder / METRICS).write("".join(json.dumps(row) + "\n" for row in position.history).encode())
        with (self._folder / EVENTS).replacing() as stream:
            events = RecordWriter(stream)
            for row in position.history:
                values = [
                    Summary.Value(tag=name, simple_value=row[name])
                    for name in row
                    if name not in ("step", "time")
                ]
                event = Event(wall_time=row["time"], step=row["step"], summary=Summary(value=values))
                events.write(event.SerializeToString())
