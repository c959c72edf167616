"""The training loop. Every rank runs it in step; the first also writes."""

import math
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import keras
import numpy as np

from atomlink.console import progress, say
from atomlink.datasets.feed import feed
from atomlink.distributed.ranks import Ranks
from atomlink.distributed.signals import on_stop_signal
from atomlink.distributed.watchdog import heartbeat
from atomlink.errors import AtomlinkError, InputError
from atomlink.model_store import ModelCard, StoredModel, load_model, save_model
from atomlink.models.encoder import build_encoder
from atomlink.models.subword.network import SubwordNetwork
from atomlink.numeric.arrays import Array
from atomlink.storage import Location
from atomlink.training.budget import WARM_UP_SHARE, Budget, rate_at
from atomlink.training.checkpoints import Checkpoints
from atomlink.training.monitor import Monitor
from atomlink.training.recipes import ContrastiveRecipe, PairRecipe, Recipe
from atomlink.training.train_step import Signals, StepResult
from atomlink.training.training_data import TrainingData

_COLLAPSED_SPREAD = 1e-6
_COLLAPSED_STEPS = 20
_LEAST_SECONDS_SAVED = 10  # Less work is not worth a checkpoint at an epoch's end.


class Trainer:
    def __init__(self, card: ModelCard, out: Location, data: TrainingData, ranks: Ranks) -> None:
        self._card, self._out, self._ranks = card, out, ranks
        self._settings = settings = card.train
        self._is_first = ranks.rank == 0
        self.training, self.features, self._words = data.training, data.features, data.words
        keras.utils.set_random_seed(card.seed)
        encoder = build_encoder(card.kind.network, data.vectors.shape[1], settings.precision)
        encoder.load(ranks.from_first({**encoder.export(), **(data.weights or {})}))
        self.recipe: Recipe = (
            ContrastiveRecipe(encoder, card, data, ranks)
            if isinstance(encoder, SubwordNetwork)
            else PairRecipe(encoder, card, data, ranks)
        )
        self.train_step = self.recipe.step
        self._checkpoints = Checkpoints(out, card.fingerprint)
        self._position = position = self._checkpoints.restore(self.train_step.restore)
        if len(set(ranks.gather((card.fingerprint, position.steps)))) > 1:
            raise InputError(
                f"Workers see different tables or checkpoints. Put {out} on storage that all nodes share."
            )
        # A run keeps the budget that it began with, however many workers resume it.
        position.first_workers = position.first_workers or ranks.size
        self.budget = Budget.of(settings, len(self.training), position.first_workers)
        if not self.recipe.learns:
            self.budget = self.budget._replace(pairs=0)
        self._flat_steps, self._saved_at = 0, position.seconds

    def finish(self) -> dict[str, Any]:
        """Train to the end and publish the best model. The first rank returns its summary."""
        ranks, position, stop = self._ranks, self._position, threading.Event()
        self._announce()
        with on_stop_signal(stop.set), progress("train", self._is_first) as bar:
            monitor = Monitor(self._out, bar, self.budget, len(self.training), ranks.size, self._is_first)
            if not position.steps and self.recipe.may_keep_its_start:
                measures = self._keep_if_best(0, {})
                position.best_score = math.nextafter(position.best_score, -math.inf)  # An epoch wins a tie.
                if not self._goes_on():
                    monitor.after_epoch(position, 0, measures)
            while self._goes_on() or not position.is_judged:
                if self._goes_on():
                    self._train_epoch(monitor, stop)
                self._end_epoch(monitor)
                if any(ranks.gather(stop.is_set())) and self._goes_on():
                    self._save()
                    raise self._stopped()
        finish = self.recipe.finishing(self._checkpoints.best)
        return ranks.on_first(lambda: self._publish(finish(load_model(self._checkpoints.best))))

    @property
    def _pairs_seen(self) -> int:
        return self._position.epoch * len(self.training) + self._position.pairs_into_epoch

    def _goes_on(self) -> bool:
        spent = self.budget.spent(self._pairs_seen, self._position.seconds)
        return spent < 1 and self._position.epochs_since_best < self._settings.patience

    def _is_warming_up(self) -> bool:
        """Under a large budget that takes many epochs, which move too little to be given up on."""
        spent = self.budget.spent(self._pairs_seen, self._position.seconds)
        return self._settings.schedule != "constant" and spent < WARM_UP_SHARE

    def _stopped(self) -> AtomlinkError:
        return AtomlinkError(
            f"Stopped on request after {self._position.steps:,} steps. Run the same command to resume."
        )

    def _announce(self) -> None:
        if not self._is_first:
            return
        say(
            f"train: {self._card.model.name} for up to {self.budget}: {len(self.training):,} pairs in an "
            f"epoch, and {self._settings.batch_size} in a step on each of {self._ranks.size} worker(s)"
        )
        if self._position.steps:
            say(f"train: resuming in epoch {self._position.epoch + 1}, after {self._position.steps:,} steps")

    def _train_epoch(self, monitor: Monitor, stop: threading.Event) -> None:
        """Or as much of it as the budget allows."""
        settings, position, ranks = self._settings, self._position, self._ranks
        if not position.pairs_into_epoch:
            self.train_step.start_epoch(position.epoch)
        began = time.monotonic() - position.seconds
        windows = self.training.shuffled(self._card.seed, position.epoch, position.pairs_into_epoch)
        windows = _first(self.budget.pairs - self._pairs_seen, windows)
        for batch in feed(windows, self.train_step.pack, settings.batch_size, ranks.rank, ranks.size):
            spent = self.budget.spent(self._pairs_seen + batch.pairs / 2, position.seconds)
            # All go by the first rank's clock, which reaches them with the gradients.
            clock = (time.monotonic() - began) * self._is_first
            result = self.train_step.step(batch, Signals(rate_at(spent, settings), stop.is_set(), clock))
            self._check_health(result)
            heartbeat()
            position.steps += 1
            position.seconds, position.is_judged = result.seconds, False
            position.pairs_into_epoch += batch.pairs
            position.loss_into_epoch += result.loss * batch.pairs
            monitor.after_step(position, result.loss, batch.pairs)
            if result.stop or position.seconds - self._saved_at >= settings.checkpoint_seconds:
                self._save()
            if result.stop:
                raise self._stopped()
            if position.seconds >= self.budget.seconds:
                break

    def _end_epoch(self, monitor: Monitor) -> None:
        position = self._position
        self._check_weights()
        if saves := position.seconds - self._saved_at >= _LEAST_SECONDS_SAVED:
            self._save()  # Validation may outlast a scheduler's warning.
        epoch, measures = position.epoch + 1, {"loss": position.loss_into_epoch / position.pairs_into_epoch}
        if position.pairs_into_epoch == len(self.training):
            position.epoch, position.pairs_into_epoch, position.loss_into_epoch = epoch, 0, 0
        position.is_judged = True
        monitor.after_epoch(position, epoch, self._keep_if_best(epoch, measures))
        if saves:
            self._save()

    def _keep_if_best(self, epoch: int, measures: dict[str, float]) -> dict[str, float]:
        """Without validation, the last epoch is the best. Returns all that was measured."""
        position = self._position
        if validation := self.recipe.validate():
            measures, score = measures | validation.measures, next(iter(validation.measures.values()))
            position.epochs_since_best += not self._is_warming_up()
            if score > position.best_score:
                position.best_score, position.epochs_since_best = score, 0
                self._save_best(epoch, validation.threshold, measures)
            return measures
        if self._settings.stop_on_loss and measures:
            position.epochs_since_best += 1
            if position.best_loss is None or measures["loss"] < position.best_loss:
                position.best_loss, position.epochs_since_best = measures["loss"], 0
        if not self._goes_on():
            self._save_best(epoch, 0.5, measures)
        return measures

    def _check_health(self, result: StepResult) -> None:
        """Every rank sees the same totals, so all stop together."""
        self._flat_steps = self._flat_steps + 1 if result.spread < _COLLAPSED_SPREAD else 0
        if not math.isfinite(result.loss):
            raise self._failure("The loss is not a number")
        if self._flat_steps >= _COLLAPSED_STEPS:
            raise self._failure("The encoder has collapsed, and gives all atoms the same vector")

    def _check_weights(self) -> None:
        if not all(np.isfinite(weight).all() for weight in self.train_step.encoder.get_weights()):
            raise self._failure("A weight is not a number")

    def _failure(self, problem: str) -> AtomlinkError:
        return AtomlinkError(
            f"{problem} at step {self._position.steps + 1:,}. Lower train.learning_rate "
            f"(now {self._settings.learning_rate}). "
            f"Any checkpoint in {self._checkpoints.folder} is from before that."
        )

    def _save(self) -> None:
        if not self._flat_steps:
            self._check_weights()
            self._ranks.on_first(lambda: self._checkpoints.save(self.train_step.state(), self._position))
        self._saved_at = self._position.seconds

    def _save_best(self, epoch: int, threshold: float, measures: dict[str, float]) -> None:
        step, summary = self.train_step, {"best_epoch": epoch} | measures
        card = self._card.model_copy(update={"threshold": threshold, "summary": summary})

        def save() -> None:
            save_model(
                self._checkpoints.best, StoredModel(card, self.recipe.weights(), self._words(), step.vectors)
            )

        self._ranks.on_first(save)

    def _publish(self, model: StoredModel) -> dict[str, Any]:
        position = self._position
        summary = model.card.summary | {
            "training_pairs": len(self.training),
            "pairs_seen": self._pairs_seen,
            "epochs": math.ceil(self._pairs_seen / len(self.training)),
            "steps": position.steps,
            "workers": self._ranks.size,
            "pairs_per_second": self._pairs_seen / position.seconds if position.seconds else 0,
        }
        save_model(self._out, replace(model, card=model.card.model_copy(update={"summary": summary})))
        self._checkpoints.clear()
        return summary


def _first(count: float, windows: Iterator[Array]) -> Iterator[Array]:
    for window in windows:
        yield window[: int(min(count, len(window)))]
        if (count := count - len(window)) <= 0:
            return
