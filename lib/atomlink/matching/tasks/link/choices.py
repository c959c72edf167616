"""Each term's candidates with what each rests on: a name, an example or a code."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from atomlink.matching.answers import Basis
from atomlink.matching.calibration import Calibration
from atomlink.matching.catalog.catalog import NONE, Catalog
from atomlink.matching.index.index import Likeness, pair_numbers
from atomlink.matching.ranker import Judged
from atomlink.matching.tasks.link.coded_terms import coded_terms
from atomlink.matching.tasks.link.dictionary import Dictionary
from atomlink.matching.tasks.link.lessons import Evidence, Lessons
from atomlink.matching.tasks.link.review_bar import least_chances
from atomlink.matching.tasks.link.scope import Scope
from atomlink.models.trees import shares
from atomlink.numeric.arrays import Array, ranks_by
from atomlink.text.meaning import Relation

_SAME_EXAMPLE, _CODE, _BARE_CODE, _CLEAR_LEAD = 30, 20, 3, 1  # logits


class Choices(NamedTuple):
    term: Array
    concept: Array
    logit: Array
    general: Array  # the logit by the words alone, before rules and examples
    confidence: Array
    is_explained: Array  # which of the examples' two calibrations is its own
    basis: Array
    relation: Array
    likeness: Array
    least_chance: Array  # that any candidate is right, for this one to be worth a look
    catalog_name: Array  # the row of the concept's closest name in the catalog, or NONE
    entry: Array  # the code that an example or the term gave, or NONE
    name: pa.Array  # the closest, of the catalog or of an example

    @classmethod
    def of_names(cls, judged: Judged, catalog: Catalog) -> "Choices":
        found, size = judged.proposals, len(judged.relation)
        return cls(
            *(
                found.query,
                found.concept,
                found.logit,
                found.general,
                np.zeros(size),
                np.zeros(size, bool),
                np.full(size, Basis.NAME),
            ),
            *(
                judged.relation,
                judged.features["likeness"],
                least_chances(judged.features),
                found.concept_name,
                np.full(size, NONE),
            ),
            catalog.names.texts.take(found.concept_name),
        )

    @classmethod
    def of_evidence(cls, evidence: Evidence, lessons: Lessons, catalog: Catalog) -> "Choices":
        """Each rests on the catalog's name or on an example, whichever is closer."""
        (logits, is_explained), rows = lessons.logits(evidence.lists), evidence.rows
        ours = cls.of_names(evidence.of_catalog, catalog)
        theirs = cls.of_names(evidence.of_examples, lessons.names.catalog)
        is_closer = theirs.logit > ours.logit[rows]
        theirs = theirs._replace(
            logit=logits[rows],
            is_explained=is_explained[rows],
            basis=np.full(len(rows), Basis.SIMILAR_EXAMPLE),
            catalog_name=ours.catalog_name[rows],
        )
        return theirs.take(np.flatnonzero(is_closer)).then(
            ours._replace(logit=logits, is_explained=is_explained)
        )

    @classmethod
    def of_same_terms(cls, terms: list[str], lessons: Lessons) -> "Choices":
        rows = lessons.of_same_terms(terms)
        same = lessons.examples.take(rows.values)
        logits, bases = _SAME_EXAMPLE + np.log(same.uses), np.full(len(rows.values), Basis.SAME_EXAMPLE)
        return cls._looked_up(rows.owners, same.concept, logits, bases, same.entry, same.terms)

    @classmethod
    def of_codes(cls, terms: list[str], dictionary: Dictionary) -> "Choices":
        coded = list(coded_terms(terms, dictionary))
        term, entry, is_bare = (
            np.array([(own.term, own.entry, own.is_bare) for own in coded], int).reshape(-1, 3).T
        )
        logits, bases = np.where(is_bare, _BARE_CODE, _CODE), np.where(is_bare, Basis.BARE_CODE, Basis.CODE)
        names = pa.array([own.name for own in coded], pa.string())
        found = cls._looked_up(term, dictionary.codes.concept_of(entry), logits, bases, entry, names)
        return found.take(np.unique(found.pairs, return_index=True)[1])

    @classmethod
    def _looked_up(
        cls, term: Array, concept: Array, logits: Array, bases: Array, entry: Array, names: pa.Array
    ) -> "Choices":
        zeros = np.zeros(len(term), np.int8)
        return cls(
            term,
            concept,
            logits,
            logits,
            zeros,
            zeros != 0,
            bases,
            zeros,
            zeros,
            zeros,
            zeros + NONE,
            entry,
            names,
        )

    @property
    def pairs(self) -> Array:
        return pair_numbers(self.term, self.concept)

    @property
    def is_equal(self) -> Array:
        """Whether the name is the term, but for case, order, endings and spaces."""
        return (self.likeness >= Likeness.SAME_KEY) | (self.relation == Relation.WRITTEN_ALIKE)

    def take(self, rows: Array) -> "Choices":
        return Choices(*(own.take(rows) if isinstance(own, pa.Array) else own[rows] for own in self))

    def then(self, other: "Choices") -> "Choices":
        """With the other's candidates that these lack."""
        if not len(self.term):
            return other
        both = zip(self, other.take(np.flatnonzero(~np.isin(other.pairs, self.pairs))), strict=True)
        return Choices(
            *((pa.concat_arrays if isinstance(own[0], pa.Array) else np.concatenate)(own) for own in both)
        )

    def without(self, refused: list[tuple[int, int]]) -> "Choices":
        """`refused` lists terms with a concept that they do not mean, or with NONE if they mean none."""
        if not refused:
            return self
        barred, closed = pair_numbers(*np.array(refused).T), [term for term, own in refused if own == NONE]
        return self.take(np.flatnonzero(~np.isin(self.pairs, barred) & ~np.isin(self.term, closed)))

    def ranked(self, scope: Scope, catalog: Catalog, calibration: Calibration) -> "Choices":
        """The allowed ones with their confidences, each term's likeliest first."""
        kept = self._competing(scope)
        confidence = shares(kept.term, kept.logit)[0]
        is_weighed = np.isin(kept.basis, (Basis.NAME, Basis.SIMILAR_EXAMPLE))
        if len(calibration.correct):
            confidence[is_weighed] = calibration.confidence_of(
                confidence[is_weighed], kept.is_explained[is_weighed]
            )
        kept = kept._replace(confidence=confidence)._with_ancestors(scope, catalog)
        return kept.take(np.lexsort((kept.concept, -kept.logit, kept.term)))

    def _competing(self, scope: Scope) -> "Choices":
        """A concept without a wanted code gives way to an allowed one that is about as likely."""
        is_allowed = scope.allowed[self.concept]
        if is_allowed.all():
            return self
        best, is_named = np.full(self.term.max() + 1, -np.inf), np.zeros(self.term.max() + 1, bool)
        np.maximum.at(best, self.term[is_allowed], self.logit[is_allowed])
        # Sources often have a concept each for one name. That is no doubt about what the term means.
        is_named[self.term[is_allowed & self.is_equal]] = True
        leads = scope.within_limits[self.concept] & (self.logit > best[self.term] + _CLEAR_LEAD)
        return self.take(np.flatnonzero(is_allowed | (leads & ~is_named[self.term])))

    def _with_ancestors(self, scope: Scope, catalog: Catalog) -> "Choices":
        """An allowed ancestor stands in for a leader that has no wanted code."""
        is_allowed = scope.allowed[self.concept]
        if is_allowed.all():
            return self
        barred = self.take(np.flatnonzero(~is_allowed & (ranks_by(self.term, self.logit) == 0)))
        ancestors, size = scope.nearest_ancestors(barred.concept, catalog), len(barred.term)
        in_place = barred._replace(
            concept=ancestors, basis=np.full(size, Basis.DESCENDANT), catalog_name=np.full(size, NONE)
        )
        return in_place.take(np.flatnonzero(ancestors != NONE)).then(self.take(np.flatnonzero(is_allowed)))
