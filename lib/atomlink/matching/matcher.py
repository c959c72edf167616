"""The matcher: what it knows of words, its two stages of trees, and its calibration."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from atomlink.arrays import Array, ranks_by, slices_of_weight
from atomlink.errors import InputError
from atomlink.matching.calibration import Calibration, shares
from atomlink.matching.candidates import Index
from atomlink.matching.catalog import NONE, Catalog
from atomlink.matching.comparison import compare
from atomlink.matching.context import Shortlist, context_features
from atomlink.matching.knowledge import Knowledge, Rarities
from atomlink.matching.lexicon import Lexicon
from atomlink.matching.subwords import SubwordTable
from atomlink.matching.trees import CONTEXT, NAMES, Trees
from atomlink.training.model_folder import ModelCard, StoredModel
from atomlink.training.watchdog import beat

_NAMES_AT_ONCE = 200_000


class Proposals(NamedTuple):
    """Candidates in the order of their queries, judged by names alone."""

    query: Array
    concept: Array
    logit: Array
    query_name: Array  # the two names that match best
    concept_name: Array

    @classmethod
    def joined(cls, parts: "list[Proposals]") -> "Proposals":
        none = np.zeros(0, int)
        return cls(
            *map(
                np.concatenate, zip(cls(none, none, np.zeros(0, np.float32), none, none), *parts, strict=True)
            )
        )

    def take(self, rows: Array) -> "Proposals":
        return Proposals(*(column[rows] for column in self))


@dataclass(frozen=True)
class Ranking:
    proposals: Proposals
    chance: Array  # for each proposal
    chance_of_none: Array  # for each query
    context: Array | None = None

    def best(self) -> Array:
        """For each query, the row of its likeliest candidate, or NONE."""
        rows = np.flatnonzero(ranks_by(self.proposals.query, self.chance) == 0)
        best = np.full(len(self.chance_of_none), NONE)
        best[self.proposals.query[rows]] = rows
        return best

    def decisions(self) -> tuple[Array, Array]:
        """For each query, its concept or NONE, and the chance of that."""
        best = self.best()
        chance = np.append(self.chance, 0)[best]
        concept = np.where(chance > self.chance_of_none, np.append(self.proposals.concept, NONE)[best], NONE)
        return concept, np.maximum(chance, self.chance_of_none)


@dataclass(frozen=True)
class Matcher:
    knowledge: Knowledge
    name_trees: Trees
    context_trees: Trees
    calibration: Calibration

    def propose(
        self, queries: Catalog, rows: Array, targets: Catalog, index: Index, limit: int
    ) -> Iterator[Proposals]:
        for query, concept in index.candidates(queries, rows, targets, limit):
            features, *names = compare(self.knowledge, queries, targets, query, concept)
            yield Proposals(query, concept, self.name_trees.logits(features), *names)

    def rank(
        self, queries: Catalog, targets: Catalog, proposals: Proposals, claimed: Array | None = None
    ) -> Ranking:
        logits, context = proposals.logit, None
        if len(logits):
            shortlist = Shortlist.of(queries, targets, proposals.query, proposals.concept)
            context = context_features(shortlist, logits, claimed)
            logits = self.context_trees.logits(context)
        return Ranking(proposals, *shares(proposals.query, logits, queries.size), context)

    def scores(self, catalog: Catalog, left: Array, right: Array) -> Array:
        """For pairs of one catalog's concepts, by their names, and the same in either order."""
        logits, sizes = np.full(len(left), -np.inf), catalog.members.lengths
        named = np.flatnonzero((sizes[left] > 0) & (sizes[right] > 0))
        for part in slices_of_weight(sizes[left[named]] + sizes[right[named]], _NAMES_AT_ONCE):
            a, b = left[named[part]], right[named[part]]
            features = compare(self.knowledge, catalog, catalog, np.append(a, b), np.append(b, a)).features
            logits[named[part]] = self.name_trees.logits(features).reshape(2, -1).mean(0)
            beat()
        return expit(logits)

    def stored(self, card: ModelCard) -> StoredModel:
        knowledge = self.knowledge
        arrays = {"subwords": knowledge.subwords.keys, "name_trees": self.name_trees.export()}
        parts: dict[str, Lexicon | Rarities | Calibration] = {
            "lexicon": knowledge.lexicon,
            "rarities": knowledge.rarities,
            "calibration": self.calibration,
        }
        for prefix, part in parts.items():
            arrays |= {f"{prefix}.{name}": array for name, array in part._asdict().items()}
        arrays["context_trees"] = self.context_trees.export()
        return StoredModel(card, arrays, [], knowledge.subwords.vectors.astype(np.float16))

    @classmethod
    def load(cls, model: StoredModel) -> "Matcher":
        arrays = model.weights
        try:
            lexicon, rarities, calibration = (
                [arrays[f"{kind.__name__.lower()}.{name}"] for name in kind._fields]
                for kind in (Lexicon, Rarities, Calibration)
            )
            subwords = SubwordTable(arrays["subwords"], model.vectors.astype(np.float32))
            # Kernels do not check their indices, so a damaged file must not reach them.
            if len(subwords.keys) != len(subwords.vectors) or subwords.dimensions % 8:
                raise KeyError("a vector for each subword")
            if lexicon[1].shape != (len(lexicon[0]), 2):
                raise KeyError("two counts for each entry")
            return cls(
                Knowledge(subwords, Lexicon(*lexicon), Rarities(*rarities)),
                Trees.load(NAMES, arrays["name_trees"]),
                Trees.load(CONTEXT, arrays["context_trees"]),
                Calibration(*calibration),
            )
        except KeyError as error:
            raise InputError(f"This is not a whole matcher: it lacks {error}.") from None
