"""A matcher in a model folder, with its own copy of the encoder. The arrays' names are part of the format."""

from collections.abc import Mapping

from atomlink.errors import InputError
from atomlink.matching.calibration import Calibration
from atomlink.matching.features.lexicon import Lexicon
from atomlink.matching.features.word_model import IdfWeights, WordModel
from atomlink.matching.known_synonyms import KnownSynonyms
from atomlink.matching.matcher import CONTEXT, NAMES, Matcher
from atomlink.migrations import unnamed_features
from atomlink.migrations.format_1_encoder import SubwordTable
from atomlink.model_store import NO_VECTORS, ModelCard, StoredModel, load_model, save_model
from atomlink.models.subword.name_encoder import SubwordEncoder
from atomlink.models.trees import Trees
from atomlink.numeric.arrays import Array
from atomlink.storage import Location


def save_matcher(folder: Location, matcher: Matcher, card: ModelCard) -> None:
    words = matcher.word_model
    assert isinstance(words.encoder, SubwordEncoder)
    arrays = {"name_trees": matcher.name_trees.export(), "context_trees": matcher.context_trees.export()}
    for prefix, part in (
        ("lexicon", words.lexicon._asdict()),
        ("rarities", words.rarities._asdict()),
        ("calibration", matcher.calibration._asdict()),
        ("known", matcher.known._asdict()),
    ):
        arrays |= {f"{prefix}.{name}": array for name, array in part.items()}
    save_model(folder, StoredModel(card, words.encoder.arrays() | arrays, [], NO_VECTORS))


def load_matcher(folder: Location) -> Matcher:
    model = load_model(folder)
    if not model.card.kind.reranks:
        raise InputError(
            f"--model: this needs a matcher, and {folder} holds a {model.card.model.name} model."
        )
    arrays, is_of_format_1 = model.weights, model.card.format_version == 1
    try:
        lexicon = Lexicon(*_part(arrays, "lexicon", Lexicon._fields))
        rarities = IdfWeights(*_part(arrays, "rarities", IdfWeights._fields))
        # Kernels do not check their indices, so a damaged file must not reach them.
        if lexicon.counts.shape != (len(lexicon.keys), 2):
            raise KeyError("two counts for each entry")
        encoder = SubwordTable.of(arrays, model.vectors) if is_of_format_1 else model.encoder()
        return Matcher(
            WordModel(encoder, lexicon, rarities, model.card.stemming, is_of_format_1),
            Trees.load(NAMES, arrays["name_trees"], unnamed_features.OF_NAMES),
            Trees.load(CONTEXT, arrays["context_trees"], unnamed_features.OF_CONTEXT),
            Calibration(*_part(arrays, "calibration", Calibration._fields)),
            KnownSynonyms(*_part(arrays, "known", () if is_of_format_1 else KnownSynonyms._fields)),
        )
    except KeyError as error:
        raise InputError(f"This is not a whole matcher: it lacks {error}.") from None


def _part(arrays: Mapping[str, Array], prefix: str, names: tuple[str, ...]) -> list[Array]:
    return [arrays[f"{prefix}.{name}"] for name in names]
