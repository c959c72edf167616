"""A trained model on disk: a JSON card and one NumPy archive, and nothing that could run code."""

import json
import re
import uuid
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, field_validator, model_validator

from atomlink.config import ModelSettings, Settings, TokenizerName, TrainSettings
from atomlink.distributed.watchdog import with_heartbeat
from atomlink.errors import InputError
from atomlink.lake.manifest import Recipe, TableVersion, check_format
from atomlink.lake.release import Release
from atomlink.models.interface import Model
from atomlink.models.registry import model_of
from atomlink.models.subword.name_encoder import SubwordEncoder
from atomlink.models.subword.words import TABLE
from atomlink.numeric.arrays import Array
from atomlink.storage import Location
from atomlink.text.names import STEMMING, Stemming
from atomlink.text.normalisers import NORMALISERS

FORMAT_VERSION = 3
METRICS, EVENTS = LOGS = "metrics.jsonl", "tensorboard/events.out.tfevents.atomlink"
NO_VECTORS = np.zeros((0, 0), np.float32)  # of a model that has none for each word
CARD = "model.json"
_REPLACED = re.compile(r"replaced-\d{6}\.json")
_NORMALISER_OF_FORMAT = {1: "stems", 2: "stems-2", 3: "stems-2"}  # for cards that name none
_MATCHER_NAME_WORDS = 100  # in format version 2. Later matchers store their own limit.


class ModelCard(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    fingerprint: str
    model: ModelSettings
    train: TrainSettings
    seed: int
    tokenizer: TokenizerName
    normaliser: str
    name_words: int
    context_words: int
    vectors_origin: str
    release: str = ""  # empty for a model that learned from files
    tables: dict[str, TableVersion] = {}
    folds: str = ""  # for a matcher, a fingerprint of each concept's fold
    encoder: str = ""  # for a matcher, the fingerprint of the model whose encoder it took
    started_from: str = ""  # the fingerprint of an earlier model
    start_saw_test_fold: bool = False  # or may have
    threshold: float = 0.5
    summary: dict[str, Any] = {}
    arrays: str = Field(default="", pattern=r"^[\w.-]*$")

    @model_validator(mode="before")
    @classmethod
    def _with_its_formats_normaliser_unless_stated(cls, card: dict[str, Any]) -> dict[str, Any]:
        return {"normaliser": _NORMALISER_OF_FORMAT[card.get("format_version", FORMAT_VERSION)]} | card

    @field_validator("model", mode="before")
    @classmethod
    def _without_later_parts_unless_stated(cls, model: object) -> object:
        return {"word_sum": False, "subwords": False} | model if isinstance(model, dict) else model

    @field_validator("train", mode="before")
    @classmethod
    def _on_all_pairs_unless_stated(cls, train: object) -> object:
        return {"epoch_pairs": 0} | train if isinstance(train, dict) else train

    @property
    def kind(self) -> Model:
        return model_of(self.model)

    @property
    def stemming(self) -> Stemming:
        if self.normaliser not in NORMALISERS:
            raise InputError(
                f"This model reads names by the normaliser {self.normaliser}, which is unknown here. "
                "Upgrade atomlink."
            )
        return NORMALISERS[self.normaliser]

    @classmethod
    def plan(
        cls,
        settings: Settings,
        inputs: dict[str, str],
        start: "ModelCard | None",
        is_sampled: bool = False,
        **known: Any,
    ) -> "ModelCard":
        """The card of a model yet to be trained. `known` holds the fields that the data decides."""
        kind = model_of(settings.model)
        model = kind.essentials()
        if start and start.model != model:
            raise InputError(
                f"--from: that {start.model.name} model has other model settings, and training cannot "
                "change its shape. Leave out --model and the model.* settings."
            )
        has_budget = settings.train.epochs or settings.train.pairs or settings.train.minutes
        train = settings.train.model_copy(
            update={
                "epochs": settings.train.epochs if has_budget else kind.epochs,
                "update_vectors": settings.train.update_vectors and kind.reads not in ("bytes", "encodings"),
                "epoch_pairs": settings.train.epoch_pairs * is_sampled,
                "batch_size": settings.train.batch_size or kind.batch_size,
                "learning_rate": settings.train.learning_rate or kind.learning_rate,
                "vector_learning_rate": settings.train.vector_learning_rate or kind.vector_learning_rate,
            }
        )
        fields: dict[str, Any] = {
            "model": model,
            "seed": settings.seed,
            "tokenizer": start.tokenizer if start else settings.ingest.tokenizer,
            "normaliser": STEMMING.name,
            "name_words": settings.features.name_words,
            "context_words": settings.features.context_words,
            "vectors_origin": "none",
            "started_from": start.fingerprint if start else "",
        } | known
        draft = cls(fingerprint="", train=train, **fields)
        decisive = draft.model_dump(
            exclude={"train": {"checkpoint_seconds"}, "tables": True, "release": True}
        )
        decisive["train"]["minutes"] = float(train.minutes)  # as it comes back from a card
        # A stored model stays up to date for as long as its kind is trained in the same way.
        decisive["format_version"] = kind.recipe_version
        recipe = Recipe(stage="train", inputs=inputs, settings=decisive)
        return draft.model_copy(update={"fingerprint": recipe.fingerprint})


@dataclass(frozen=True)
class StoredModel:
    card: ModelCard
    weights: Mapping[str, Array]
    words: list[str]
    vectors: Array

    def encoder(self) -> SubwordEncoder:
        """Of the default model, or of a matcher."""
        name_words = _MATCHER_NAME_WORDS if self.card.kind.reranks else self.card.name_words
        return SubwordEncoder.of(self.weights, name_words)


def home_of(release: Release, model: str) -> Location:
    return release.location / "models" / model


def save_model(folder: Location, model: StoredModel) -> ModelCard:
    """The card names the archive and is replaced last, so a model is whole at every moment.

    A model of another recipe that stood there is kept, until `clean`.
    """
    try:
        previous = find_card(folder)
    except InputError:
        previous = None
    card = model.card.model_copy(update={"arrays": f"arrays-{uuid.uuid4().hex[:8]}.npz"})
    vocabulary = np.frombuffer("\n".join(model.words).encode(), np.uint8)
    write_arrays(folder / card.arrays, {**model.weights, "vocabulary": vocabulary, "vectors": model.vectors})
    if is_kept := previous is not None and previous.fingerprint != card.fingerprint:
        _keep_card(folder)
    (folder / CARD).write(card.model_dump_json(indent=2).encode())
    if previous and previous.arrays and not is_kept:
        (folder / previous.arrays).delete()
    return card


def replaced_cards(folder: Location) -> list[Location]:
    """Those of the models that the folder keeps beside its own, the oldest first."""
    return [file for file in folder.children() if _REPLACED.fullmatch(file.name)]


def restore_card(folder: Location, replaced: Location) -> None:
    if find_card(folder):
        _keep_card(folder)
    (folder / CARD).write(replaced.read())
    replaced.delete()


def replaced_files(folder: Location) -> list[Location]:
    """The cards and archives of the replaced models."""
    cards, own = replaced_cards(folder), find_card(folder)
    archives = {ModelCard.model_validate_json(card.read()).arrays for card in cards} - {
        own.arrays if own else "",
        "",
    }
    return [*(file for name in sorted(archives) if (file := folder / name).is_file()), *cards]


def _keep_card(folder: Location) -> None:
    number = 1 + max(
        (int(file.name.split("-")[1].removesuffix(".json")) for file in replaced_cards(folder)), default=0
    )
    (folder / f"replaced-{number:06}.json").write((folder / CARD).read())


def find_card(folder: Location) -> ModelCard | None:
    file = folder / CARD
    if not (folder.is_folder() and file.is_file()):
        return None
    try:
        stored = json.loads(file.read())
        check_format(stored, FORMAT_VERSION, file)
        return ModelCard.model_validate(stored)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{file} is not an atomlink model card: {str(error).splitlines()[0]}") from None


def is_whole(folder: Location, card: ModelCard) -> bool:
    """An archive lists its members at its end, so one that was cut short shows at once."""
    if not (file := folder / card.arrays).is_file():
        return False
    with file.open() as stream:
        return zipfile.is_zipfile(stream)


def read_card(folder: Location) -> ModelCard:
    if card := find_card(folder):
        return card
    raise InputError(
        f"{folder} is not a model folder: it has no {CARD}. Models are in LAKE/RELEASE/models/NAME."
    )


def load_model(folder: Location) -> StoredModel:
    card = read_card(folder)
    with read_arrays(folder / card.arrays) as arrays:
        weights = {name: arrays[name] for name in arrays if name not in ("vocabulary", "vectors")}
        words = arrays["vocabulary"].tobytes().decode()
        return StoredModel(card, weights, words.split("\n") if words else [], arrays["vectors"])


def load_encoder(folder: Location) -> SubwordEncoder:
    model = load_model(folder)
    if TABLE not in model.weights:
        raise InputError(
            f"{folder} holds a {model.card.model.name} model without a subword encoder. "
            "`atomlink run` trains one with the default settings."
        )
    return model.encoder()


def write_arrays(file: Location, arrays: Mapping[str, Array]) -> None:
    with file.replacing() as stream:
        np.savez(with_heartbeat(stream), allow_pickle=False, **arrays)


@contextmanager
def read_arrays(file: Location) -> Iterator[Mapping[str, Array]]:
    try:
        with file.open() as stream, np.load(stream, allow_pickle=False) as arrays:
            yield arrays
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{file} is missing or damaged: {error}. Remove its folder, and train again."
        ) from None
