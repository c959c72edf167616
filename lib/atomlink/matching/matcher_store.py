"""A matcher in a model folder. The arrays' names are part of the format."""

import numpy as np

from atomlink.errors import InputError
from atomlink.matching.calibration import Calibration
from atomlink.matching.features.lexicon import Lexicon
from atomlink.matching.features.word_model import IdfWeights, WordModel
from atomlink.matching.matcher import Matcher
from atomlink.matching.trees import CONTEXT, NAMES, Trees
from atomlink.model_store import ModelCard, StoredModel, load_model, save_model
from atomlink.storage import Location
from atomlink.text.subwords import SubwordTable

_PARTS = {"lexicon": Lexicon._fields, "rarities": IdfWeights._fields, "calibration": Calibration._fields}


def save_matcher(folder: Location, matcher: Matcher, card: ModelCard) -> None:
    words = matcher.word_model
    arrays = {"subwords": words.subwords.keys}
    arrays |= {"name_trees": matcher.name_trees.export(), "context_trees": matcher.context_trees.export()}
    for prefix, part in zip(_PARTS, (words.lexicon, words.rarities, matcher.calibration), strict=True):
        arrays |= {f"{prefix}.{name}": array for name, array in zip(_PARTS[prefix], part, strict=True)}
    save_model(folder, StoredModel(card, arrays, [], words.subwords.vectors.astype(np.float16)))


def load_matcher(folder: Location) -> Matcher:
    model = load_model(folder)
    if not model.card.kind.reranks:
        raise InputError(
            f"--model: this needs a matcher, and {folder} holds a {model.card.model.name} model."
        )
    arrays = model.weights
    try:
        lexicon, rarities, calibration = (
            [arrays[f"{prefix}.{name}"] for name in names] for prefix, names in _PARTS.items()
        )
        subwords = SubwordTable(arrays["subwords"], model.vectors.astype(np.float32))
        # Kernels do not check their indices, so a damaged file must not reach them.
        if len(subwords.keys) != len(subwords.vectors) or subwords.dimensions % 8:
            raise KeyError("a vector for each subword")
        if lexicon[1].shape != (len(lexicon[0]), 2):
            raise KeyError("two counts for each entry")
        return Matcher(
            WordModel(subwords, Lexicon(*lexicon), IdfWeights(*rarities)),
            Trees.load(NAMES, arrays["name_trees"]),
            Trees.load(CONTEXT, arrays["context_trees"]),
            Calibration(*calibration),
        )
    except KeyError as error:
        raise InputError(f"This is not a whole matcher: it lacks {error}.") from None
