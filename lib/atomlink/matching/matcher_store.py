"""A matcher in a model folder, with its own copy of the encoder. The arrays' names are part of the format."""

from collections.abc import Mapping

import numpy as np

from atomlink.errors import InputError
from atomlink.matching.calibration import Calibration
from atomlink.matching.features.lexicon import Lexicon
from atomlink.matching.features.word_model import IdfWeights, WordModel
from atomlink.matching.known_synonyms import KnownSynonyms
from atomlink.matching.matcher import Matcher
from atomlink.matching.trees import CONTEXT, NAMES
from atomlink.matching.version_1.subword_table import SubwordTable
from atomlink.matching.version_1.word_model import Version1Words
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
    arrays, is_current = model.weights, model.card.format_version > 1
    try:
        lexicon = Lexicon(*_part(arrays, "lexicon", Lexicon._fields))
        rarities = IdfWeights(*_part(arrays, "rarities", IdfWeights._fields))
        # Kernels do not check their indices, so a damaged file must not reach them.
        if lexicon.counts.shape != (len(lexicon.keys), 2):
            raise KeyError("two counts for each entry")
        return Matcher(
            WordModel(model.encoder(), lexicon, rarities, model.card.stemming)
            if is_current
            else Version1Words(_subword_table(model), lexicon, rarities, model.card.stemming),
            Trees.load(NAMES, arrays["name_trees"]),
            Trees.load(CONTEXT, arrays["context_trees"]),
            Calibration(*_part(arrays, "calibration", Calibration._fields)),
            KnownSynonyms(*_part(arrays, "known", KnownSynonyms._fields * is_current)),
        )
    except KeyError as error:
        raise InputError(f"This is not a whole matcher: it lacks {error}.") from None


def _part(arrays: Mapping[str, Array], prefix: str, names: tuple[str, ...]) -> list[Array]:
    return [arrays[f"{prefix}.{name}"] for name in names]


def _subword_table(model: StoredModel) -> SubwordTable:
    table = SubwordTable(model.weights["subwords"], model.vectors.astype(np.float32))
    if len(table.keys) != len(table.vectors) or table.vectors.shape[1] % 8:
        raise KeyError("a vector for each subword")
    return table
