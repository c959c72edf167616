"""Each term's best candidate, as a row of the table that `decide` reads."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz import fuzz, process, utils

from atomlink.matching.answers import Basis, answer_table
from atomlink.matching.catalog.catalog import NONE
from atomlink.matching.index.index import Likeness
from atomlink.matching.tasks.link.choices import Choices
from atomlink.matching.tasks.link.dictionary import Dictionary
from atomlink.models.trees import shares
from atomlink.numeric.arrays import Array
from atomlink.text.free_text import is_abbreviation
from atomlink.text.meaning import Relation

_SHORT = 5  # letters, up to which any text is one edit from some name
_LEAST_OF_A_RIVAL = 0.1
_LEAST_SHARED = 70  # percent of the shorter text's words, below which an unlikely name is no answer


def ranked_answers(terms: list[str], choices: Choices, best: Array, dictionary: Dictionary) -> pa.Table:
    """For the rows `best` of the choices, each of which is the first of its term."""
    first, second = choices.take(best), choices.take(np.minimum(best + 1, len(choices.term) - 1))
    has_rival = (second.term == first.term) & (second.concept != first.concept)
    has_rival &= (second.relation != Relation.OPPOSITE) & (
        second.is_equal | (second.confidence > _LEAST_OF_A_RIVAL)
    )
    texts = pa.array(terms, pa.string()).take(first.term)
    # A code or an example has been compared with the term already, and stands for it.
    is_settled = np.isin(first.basis, (Basis.SAME_EXAMPLE, Basis.CODE, Basis.BARE_CODE))
    is_initials = first.likeness == Likeness.INITIALS
    is_initials[is_initials] = list(map(is_abbreviation, texts.filter(is_initials).to_pylist()))
    # By its words alone, an opposite may look likely. A person should see why it was not taken.
    chance = 1 - shares(choices.term, np.maximum(choices.logit, choices.general))[1][first.term]
    is_likely = chance >= first.least_chance
    is_one_edit_away = (first.likeness == Likeness.SLIP) & (np.asarray(pc.utf8_length(texts)) > _SHORT)
    is_close = is_settled | first.is_equal | is_initials | is_one_edit_away | is_likely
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
        confidence=first.confidence,
        term=pc.if_else(is_settled, first.name, texts),
        name=pc.if_else(is_an_answer, first.name, ""),
        names=dictionary.catalog.written(np.where(first.basis == Basis.DESCENDANT, NONE, first.concept)),
        rival=pc.if_else(has_rival, dictionary.codes.labels_of(second.concept), ""),
        is_close=is_close,
    )
