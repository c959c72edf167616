"""Each term's best candidate, as a row of the table that `decide` reads."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz import fuzz, process, utils

from atomlink.matching.answers import Basis, answer_table
from atomlink.matching.data.catalog import NONE
from atomlink.matching.linking.link_features import COLUMN, is_equal, likeness_in
from atomlink.matching.linking.name_set import Likeness
from atomlink.matching.linking.ranking import Ranking
from atomlink.matching.linking.release_index import ReleaseIndex
from atomlink.numeric.arrays import Array
from atomlink.text.free_text import is_abbreviation

_LEAST_FOR_REVIEW = 0.12
_LEAST_OF_A_RIVAL = 0.1
_LEAST_SHARED = 70  # percent of the shorter text's words, below which an unlikely name is no answer
_SHORT = 3  # letters


def ranked_answers(terms: list[str], ranking: Ranking, best: Array, release: ReleaseIndex) -> pa.Table:
    """For the rows `best` of the ranking, each of which is the first of its term."""
    first, second = ranking.take(best), np.minimum(best + 1, len(ranking.term) - 1)
    has_rival = (second > best) & (ranking.term[second] == first.term) & ~ranking.is_opposite[second]
    has_rival &= is_equal(ranking.features[second]) | (ranking.probability[second] > _LEAST_OF_A_RIVAL)
    texts = pa.array(terms, pa.string()).take(first.term)
    # A code or an example has been compared with the term already, and stands for it.
    is_settled = np.isin(first.basis, (Basis.SAME_EXAMPLE, Basis.CODE, Basis.BARE_CODE))
    is_close = is_settled | _is_close(first, np.bincount(ranking.term, ranking.probability), texts)
    shared = process.cpdist(
        texts.to_pylist(),
        first.name.to_pylist(),
        scorer=fuzz.token_set_ratio,
        processor=utils.default_process,
    )
    is_an_answer = is_close | (shared >= _LEAST_SHARED)
    return answer_table(
        row=first.term,
        basis=np.where(is_an_answer, first.basis, Basis.NONE),
        confidence=first.probability,
        term=pc.if_else(is_settled, first.name, texts),
        name=pc.if_else(is_an_answer, first.name, ""),
        names=release.written.lists(np.where(first.basis == Basis.DESCENDANT, NONE, first.concept)),
        rival=pc.if_else(has_rival, release.codes.labels_of(ranking.concept[second]), ""),
        is_close=is_close,
    )


def _is_close(first: Ranking, of_any: Array, terms: pa.Array) -> Array:
    features = first.features
    is_initials = likeness_in(features) == Likeness.INITIALS
    is_initials[is_initials] = list(map(is_abbreviation, terms.filter(is_initials).to_pylist()))
    # A term that says less than several names shares its probability among them.
    says_less = (features[:, COLUMN.left_own_words] == 0) & (features[:, COLUMN.left_letters] > _SHORT)
    chance = np.where(says_less, of_any[first.term], first.probability)
    return is_equal(features) | is_initials | first.looked_likely | (chance >= _LEAST_FOR_REVIEW)
