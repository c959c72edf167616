"""All that linking needs of a release and its matcher, made once."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from atomlink.errors import InputError
from atomlink.matching.data.release_view import ReleaseView
from atomlink.matching.features.lexicon import Lexicon
from atomlink.matching.features.word_model import IdfWeights, WordModel
from atomlink.matching.linking.candidates import Candidates, Withheld, candidates_of, pairs_hit
from atomlink.matching.linking.concept_codes import ConceptCodes
from atomlink.matching.linking.link_features import FEATURES, is_equal, link_features, prior_logit
from atomlink.matching.linking.name_set import NameSet
from atomlink.matching.linking.ranking_trees import Lists, RankingTrees
from atomlink.matching.linking.readings import Readings, Vocabulary, unspaced
from atomlink.matching.linking.synthetic_terms import SyntheticTerms, synthetic_terms
from atomlink.matching.linking.term_encoder import TermEncoder
from atomlink.matching.linking.unique_names import UniqueNames
from atomlink.matching.linking.written_names import WrittenNames
from atomlink.numeric.arrays import Array
from atomlink.text.free_text import UNTAGGED
from atomlink.text.usage import Usage

TERMS_AT_ONCE = 2000
CANDIDATES = 10
_TRAINING_TERMS, _ROUNDS = 20_000, 120
_NO_TREES = RankingTrees(np.zeros((0, 1), np.uint32), *np.zeros((2, 0, 1), np.float32))


@dataclass(frozen=True)
class ReleaseIndex:
    encoder: TermEncoder
    lexicon: Lexicon
    rarities: IdfWeights
    vocabulary: Vocabulary
    names: NameSet
    written: WrittenNames
    usage: Usage
    unique_names: UniqueNames
    codes: ConceptCodes
    is_unseen: Array  # for each concept: whether it is of the validation fold
    trees: RankingTrees

    @classmethod
    def build(
        cls, atoms: ReleaseView, words: WordModel, encoder: TermEncoder, is_unseen: Array, seed: int
    ) -> "ReleaseIndex":
        atoms = replace(atoms, stemming=UNTAGGED, habits=False)
        concepts = atoms.concepts()
        if not concepts.names.keys.any():
            raise InputError("No name of this release has a letter or a digit, so nothing can be linked.")
        names, row_of_atom = NameSet.of(
            concepts.names,
            concepts.concept_of,
            concepts.preferred,
            concepts.size,
            atoms.vectors(encoder.floats),
        )
        vocabulary = Vocabulary.of(concepts.names.texts, _long_forms(names))
        codes = ConceptCodes.of(atoms, concepts, row_of_atom)
        terms = synthetic_terms(names, is_unseen, _TRAINING_TERMS, seed)
        written = WrittenNames.of(concepts.names.texts, concepts.concept_of, row_of_atom, concepts.size)
        usage = Usage.learn(written.texts, written.concept_of)
        unique = UniqueNames.of(written, names, terms)
        index = cls(
            encoder,
            words.lexicon,
            words.rarities,
            vocabulary,
            names,
            written,
            usage,
            unique,
            codes,
            is_unseen,
            _NO_TREES,
        )
        return replace(index, trees=index._trained_trees(terms, seed))

    @cached_property
    def words(self) -> WordModel:
        return WordModel(self.encoder.subwords, self.lexicon, self.rarities)

    def read(self, terms: list[str], *other_words: Vocabulary) -> Readings:
        return Readings.of(terms, [self.vocabulary, *other_words], self.encoder)

    def candidates(
        self, readings: Readings, withheld: Withheld, allowed: Array | None = None, top: int = 1
    ) -> Candidates:
        limit = max(top, CANDIDATES)
        hits = self.names.hits(readings, allowed, limit // CANDIDATES)
        pairs = pairs_hit(self.names, readings, hits)
        found = candidates_of(pairs, self.names, readings, hits, self.words, withheld)
        return found.take(found.are_among_best(limit, allowed, is_brief=top == 1))

    def logits(self, features: Array) -> Array:
        return prior_logit(features) + self.trees.corrections(features)

    def _trained_trees(self, terms: SyntheticTerms, seed: int) -> RankingTrees:
        parts = []
        for start in range(0, len(terms.texts), TERMS_AT_ONCE):
            part = terms.take(np.arange(start, min(start + TERMS_AT_ONCE, len(terms.texts))))
            readings = self.read(part.texts)
            found = self.candidates(readings, part.withheld)
            features = link_features(found, readings, self.names, self.words)
            is_right = part.truth[found.term] == found.concept
            is_fair = ~part.have_become_other_names(found.term, is_right, is_equal(features))
            parts.append(Lists(found.term, features, prior_logit(features), is_right, is_fair * 1.0))
        return RankingTrees.fit(Lists.joined(parts), list(FEATURES.values()), _ROUNDS, seed)


def _long_forms(names: NameSet) -> dict[str, str]:
    """For each abbreviation, the first other name of the largest concept that has it."""
    short, long = np.flatnonzero(names.is_abbreviation), np.flatnonzero(~names.is_abbreviation)
    concepts = names.concept_of[short]
    rows = np.append(long, len(names.names))[long.searchsorted(names.offsets[concepts])]
    order = np.argsort(np.diff(names.offsets)[concepts], kind="stable")
    order = order[(rows < names.offsets[concepts + 1])[order]]
    abbreviations, long_forms = (names.names.texts.take(own[order]).to_pylist() for own in (short, rows))
    return dict(zip(map(unspaced, abbreviations), long_forms, strict=True))
