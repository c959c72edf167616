"""The training loop. Every rank runs it in step; the first also writes."""

import math
import threading
import time
from dataclasses import replace
from typing import Any

import keras
import numpy as np

from atomlink.config import TrainSettings
from atomlink.console import progress, say
from atomlink.datasets.feed import feed
from atomlink.distributed.ranks import Ranks
from atomlink.distributed.signals import on_stop_signal
from atomlink.distributed.watchdog import heartbeat
from atomlink.errors import AtomlinkError, InputError
from atomlink.evaluation.metrics import Tally
from atomlink.model_store import ModelCard, StoredModel, load_model, save_model
from atomlink.models.encoder import build_encoder
from atomlink.models.subword.network import SubwordNetwork
from atomlink.scoring.batch_scorer import BatchScorer
from atomlink.storage import Location
from atomlink.training.checkpoints import Checkpoints
from atomlink.training.contrastive_step import ContrastiveStep
from atomlink.training.monitor import Monitor
from atomlink.training.pair_step import PairStep
from atomlink.training.train_step import StepResult, TrainStep
from atomlink.training.training_data import TrainingData

_WARM_UP_SHARE = 0.03
_COLLAPSED_SPREAD = 1e-6
_COLLAPSED_STEPS = 20
_STEPS_BETWEEN_ASKING = 20


def rate_at(done: float, settings: TrainSettings) -> float:
    """The share of the full learning rate, when a share `done` of the run is over."""
    if settings.schedule == "constant":
        return 1
    return min(done / _WARM_UP_SHARE, (1 - done) / (1 - _WARM_UP_SHARE))


class Trainer:
    def __init__(self, card: ModelCard, out: Location, data: TrainingData, ranks: Ranks) -> None:
        self._card, self._out, self._ranks = card, out, ranks
        self._settings = settings = card.train
        self._is_first = ranks.rank == 0
        self.training, self._validation = data.training, data.validation
        self.features, self._words, vectors = data.features, data.words, data.vectors
        keras.utils.set_random_seed(card.seed)
        encoder = build_encoder(card.kind.network, vectors.shape[1], settings.precision)
        encoder.load(ranks.from_first({**encoder.export(), **(data.weights or {})}))
        self.train_step: TrainStep = (
            ContrastiveStep(encoder, data, settings, ranks)
            if isinstance(encoder, SubwordNetwork)
            else PairStep(encoder, data, settings, ranks)
        )
        self._scorer = BatchScorer(encoder, self.features)
        self._checkpoints = Checkpoints(out, card.fingerprint)
        self._position = self._checkpoints.restore(self.train_step.restore)
        if len(set(ranks.gather((card.fingerprint, self._position.steps)))) > 1:
            raise InputError(
                f"Workers see different tables or checkpoints. Put {out} on storage that all nodes share."
            )
        self._flat_steps = 0
        self._saved_at = time.monotonic()

    def finish(self) -> dict[str, Any]:
        """Train to the end and publish the best model. The first rank returns its summary."""
        ranks, settings = self._ranks, self._settings
        stop = threading.Event()
        self._announce()
        with on_stop_signal(stop.set), progress("train", self._is_first) as bar:
            monitor = Monitor(self._out, bar, settings.epochs, len(self.training), ranks.size, self._is_first)
            while self._has_epochs_left():
                self._train_epoch(monitor, stop)
                self._end_epoch(monitor)
                if any(ranks.gather(stop.is_set())) and self._has_epochs_left():
                    raise self._stopped()
        return ranks.on_first(self._publish)

    def validate(self) -> dict[str, Any]:
        """Metrics on the validation fold, at the threshold that is best there."""
        assert self._validation
        tally = Tally()
        for pairs in self._validation.share(self._ranks.rank, self._ranks.size):
            tally += Tally.of(
                self._scorer.scores(pairs.left, pairs.right, self.train_step.vectors), pairs.label
            )
        tally = sum(self._ranks.gather(tally), Tally())
        return tally.metrics(tally.best_threshold())

    def _has_epochs_left(self) -> bool:
        position, settings = self._position, self._settings
        return position.epoch < settings.epochs and position.epochs_since_best < settings.patience

    def _stopped(self) -> AtomlinkError:
        return AtomlinkError(
            f"Stopped on request after {self._position.steps:,} steps. Run the same command to resume."
        )

    def _announce(self) -> None:
        if not self._is_first:
            return
        settings, pairs, workers = self._settings, len(self.training), self._ranks.size
        steps = settings.epochs * math.ceil(pairs / (settings.batch_size * workers))
        say(
            f"train: {self._card.model.name} on {pairs:,} pairs, up to {settings.epochs} epoch(s): "
            f"{steps:,} steps of {settings.batch_size} pairs on each of {workers} worker(s)"
        )
        if self._position.steps:
            say(f"train: resuming in epoch {self._position.epoch + 1}, after {self._position.steps:,} steps")

    def _train_epoch(self, monitor: Monitor, stop: threading.Event) -> None:
        settings, position, epoch_pairs = self._settings, self._position, len(self.training)
        windows = self.training.shuffled(self._card.seed, position.epoch, position.pairs_into_epoch)
        started = time.monotonic()
        if not position.pairs_into_epoch:
            self.train_step.start_epoch(position.epoch)
        for batch in feed(
            windows, self.train_step.pack, settings.batch_size, self._ranks.rank, self._ranks.size
        ):
            done = (
                position.epoch + (position.pairs_into_epoch + batch.pairs / 2) / epoch_pairs
            ) / settings.epochs
            result = self.train_step.step(batch, rate_at(done, settings), stop.is_set())
            self._check_health(result)
            heartbeat()
            seconds, started = time.monotonic() - started, time.monotonic()
            position.steps += 1
            position.seconds += seconds
            position.pairs_into_epoch += batch.pairs
            position.loss_into_epoch += result.loss * batch.pairs
            monitor.after_step(position, result.loss, batch.pairs, seconds)
            if result.stop or self._is_checkpoint_due():
                self._save()
            if result.stop:
                raise self._stopped()

    def _end_epoch(self, monitor: Monitor) -> None:
        position = self._position
        self._check_weights()
        self._save()  # Validation may outlast a scheduler's warning.
        measures = {"loss": position.loss_into_epoch / len(self.training)}
        position.epoch, position.pairs_into_epoch, position.loss_into_epoch = position.epoch + 1, 0, 0
        if self._validation:
            metrics = self.validate()
            measures |= {f"validation_{name}": metrics[name] for name in ("f1", "average_precision")}
            position.epochs_since_best += 1
            if metrics["f1"] > position.best_f1:
                position.best_f1, position.epochs_since_best = metrics["f1"], 0
                self._save_best(metrics["threshold"], measures)
        else:
            if self._settings.stop_on_loss:
                position.epochs_since_best += 1
                if position.best_loss is None or measures["loss"] < position.best_loss:
                    position.best_loss, position.epochs_since_best = measures["loss"], 0
            if not self._has_epochs_left():
                self._save_best(0.5, measures)
        monitor.after_epoch(position, measures)
        self._save()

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

    def _is_checkpoint_due(self) -> bool:
        """By the first rank's clock, as all must wait for it. Asking costs an exchange."""
        seconds = self._settings.checkpoint_seconds
        if self._position.steps % _STEPS_BETWEEN_ASKING and seconds > _STEPS_BETWEEN_ASKING:
            return False
        return self._ranks.from_first(time.monotonic() - self._saved_at >= seconds)

    def _save(self) -> None:
        if not self._flat_steps:
            self._check_weights()
            self._ranks.on_first(lambda: self._checkpoints.save(self.train_step.state(), self._position))
            heartbeat()
        self._saved_at = time.monotonic()

    def _save_best(self, threshold: float, measures: dict[str, float]) -> None:
        summary = {"best_epoch": self._position.epoch} | measures
        card, step = (
            self._card.model_copy(update={"threshold": threshold, "summary": summary}),
            self.train_step,
        )
        self._ranks.on_first(
            lambda: save_model(
                self._checkpoints.best, StoredModel(card, step.encoder.export(), self._words(), step.vectors)
            )
        )

    def _publish(self) -> dict[str, Any]:
        best, position = load_model(self._checkpoints.best), self._position
        summary = best.card.summary | {
            "training_pairs": len(self.training),
            "epochs": position.epoch,
            "steps": position.steps,
            "workers": self._ranks.size,
            "pairs_per_second": position.epoch * len(self.training) / position.seconds,
        }
        save_model(self._out, replace(best, card=best.card.model_copy(update={"summary": summary})))
        self._checkpoints.clear()
        return summary
