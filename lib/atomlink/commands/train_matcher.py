"""Plan and train a matcher: trees around the release's encoder, or around one that is trained for it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from atomlink.config import Settings
from atomlink.console import say, warn
from atomlink.folds import concept_folds, digest_of, matcher_may_have_seen, shares_folds
from atomlink.lake.lineage import pinned_table
from atomlink.lake.release import Release
from atomlink.lake.schemas import ATOMS, PAIRS
from atomlink.model_store import LOGS, ModelCard, find_card, home_of, load_encoder, read_card
from atomlink.models.registry import ENCODER, MATCHER
from atomlink.results import Json
from atomlink.storage import Location
from atomlink.text.names import STEMMING
from atomlink.training.checkpoints import Checkpoints

if TYPE_CHECKING:
    from atomlink.matching.matcher import Matcher
    from atomlink.matching.training.encoder_training import EncoderTrainer

    Learn = Callable[[EncoderTrainer, Matcher | None], tuple[Matcher | None, Json]]


def encoder_of(release: Release, settings: Settings) -> ModelCard | None:
    """The release's default model, if it is of these atoms and has left the trees' fold to them."""
    card = find_card(home_of(release, ENCODER))
    if not (card and card.kind.reads == "subwords" and card.train.validation) or card.start_saw_test_fold:
        return None
    if card.stemming != STEMMING:
        return None
    pairs = pinned_table(release, PAIRS, card.tables.get(PAIRS.name))
    is_fit = pairs and card.train.fold == settings.train.fold and shares_folds(release, pairs, settings.seed)
    return card if is_fit else None


def matcher_card(
    settings: Settings, inputs: dict[str, str], start: Location | None, **known: Any
) -> ModelCard:
    inputs = inputs | {"matcher": settings.matcher.model_dump_json()}
    inputs["encoder"] = settings.model.model_dump_json(
        include={"subword_rows", "order", "pretrained", "pooling"}
    )
    earlier = read_card(start) if start else None
    return ModelCard.plan(settings.changed("model", name=MATCHER), inputs, earlier, **known)


def plan(
    release: Release, workers: int, settings: Settings, start: Location | None
) -> tuple[ModelCard, "Learn"]:
    from atomlink.matching.catalog.release_view import ReleaseView
    from atomlink.matching.training import from_release

    atoms = ReleaseView.of(release, settings, workers)
    stored, folds = atoms.snapshot, concept_folds(release, atoms.snapshot, settings.seed)
    encoder = None if start else encoder_of(release, settings)
    card = matcher_card(
        settings,
        {ATOMS.name: stored.fingerprint},
        start,
        release=release.name,
        tables={ATOMS.name: stored.pin},
        folds=digest_of(folds),
        encoder=encoder.fingerprint if encoder else "",
        start_saw_test_fold=bool(
            start and matcher_may_have_seen(read_card(start), settings.train.fold, release, settings.seed)
        ),
    )

    def learn(trainer: "EncoderTrainer", _: object) -> tuple["Matcher | None", Json]:
        if not encoder:
            return from_release.learn(atoms, folds, trainer, None)
        say(f"train: the matcher takes its encoder from {(home := home_of(release, ENCODER))}")
        matcher, summary = from_release.learn(atoms, folds, trainer, load_encoder(home))
        return matcher, encoder.summary | summary

    return card, learn


def train(
    learn: "Learn", card: ModelCard, out: Location, workers: int, settings: Settings, start: Location | None
) -> Json:
    from atomlink.matching.matcher_store import load_matcher, save_matcher
    from atomlink.matching.training.encoder_training import EncoderTrainer

    earlier, drafts = load_matcher(start) if start else None, Checkpoints(out, card.fingerprint)
    if earlier and earlier.word_model.is_of_format_1:
        warn(f"{start} has the encoder of format version 1, so only its lexicon carries over.")
    trainer = EncoderTrainer(card, drafts.folder, settings, workers, earlier.word_model if earlier else None)
    matcher, summary = learn(trainer, earlier)
    if matcher:
        threshold = summary.pop("threshold", 0.5)
        save_matcher(out, matcher, card.model_copy(update={"summary": summary, "threshold": threshold}))
        for final_encoder in drafts.folder.children()[-1:]:
            for log in LOGS:
                (out / log).write((final_encoder / log).read())
        drafts.clear()
    return summary
