"""The ways to read a term: as written, in other units, without a code, and with long forms."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.matching.catalog.catalog import Catalog
from atomlink.text.free_text import UNTAGGED, is_abbreviation, untagged
from atomlink.text.general_words import general_words
from atomlink.text.names import Names
from atomlink.text.quantities import in_milligrams, may_have_amounts, rewritten, with_measures

_WORD = re.compile(r"[^\W_]+")
_LEADING_CODE = re.compile(r"(?:[A-Z]\d\d(?:\.\w+)?|\d{3}\.\d+|[A-Z]?\d{5,}):?(?: [-:|])? (?=[A-Z][a-z])")
_OWN_ABBREVIATION = re.compile(r"\s?\(([A-Z][A-Z0-9]{1,7})\)$")


def readings(terms: Sequence[str], long_forms: Mapping[str, str]) -> Catalog:
    """A concept for each term, whose preferred name is the term as it was written."""
    owners, texts = list[int](), list[str]()
    for at, (term, has_amounts) in enumerate(
        zip(terms, may_have_amounts(pa.array(terms, pa.string())), strict=True)
    ):
        bare = _without_own_abbreviation(untagged(term))
        code = _LEADING_CODE.match(bare)
        bare = bare[code.end() :] if code else bare
        converted = with_measures(rewritten(bare, in_milligrams) if has_amounts else bare)
        own = dict.fromkeys((term, bare, converted, _with_long_forms(converted, long_forms)))
        owners += [at] * len(own)
        texts += own
    concept_of = np.array(owners, int)
    is_as_written = np.diff(concept_of, prepend=-1) != 0
    return Catalog(Names.of(texts, UNTAGGED), is_as_written, concept_of, len(terms), np.zeros((2, 0), int))


def long_forms_in(catalog: Catalog) -> dict[str, str]:
    """For each name that is an abbreviation, the first other name of the largest concept that has it.

    One that is no English or biomedical word is listed in small letters too.
    """
    members, texts = catalog.distinct, catalog.names.texts
    is_short = np.asarray(pc.match_substring_regex(texts, r"^[A-Za-z0-9]{2,8}$"))[members.values]
    is_short[is_short] = list(map(is_abbreviation, texts.take(members.values[is_short]).to_pylist()))
    short, long = np.flatnonzero(is_short), np.flatnonzero(~is_short)
    concepts = members.offsets.searchsorted(short, "right") - 1
    first_long = np.append(long, len(is_short))[long.searchsorted(members.offsets[concepts])]
    order = np.argsort(members.lengths[concepts], kind="stable")
    order = order[(first_long < members.offsets[concepts + 1])[order]]
    sides = (texts.take(members.values[rows[order]]).to_pylist() for rows in (short, first_long))
    found = dict(zip(*sides, strict=True))
    small = {key.lower(): own for key, own in found.items() if len(key) > 2}
    return {key: own for key, own in small.items() if not general_words().standing_of(key)} | found


def _with_long_forms(text: str, long_forms: Mapping[str, str]) -> str:
    if " " not in text or text.isupper() or long_forms.keys().isdisjoint(_WORD.findall(text)):
        return text
    return _WORD.sub(lambda word: long_forms.get(word[0], word[0]), text)


def _without_own_abbreviation(text: str) -> str:
    """Capitals in brackets, whose letters the text before them has in that order, from its first on."""
    if not (found := text.endswith(")") and _OWN_ABBREVIATION.search(text)):
        return text
    rest = text[: found.start()]
    letters = iter(rest.upper())
    is_own = rest[:1].upper() == found[1][0] and all(letter in letters for letter in found[1])
    return rest if is_own and not re.fullmatch(r"[IVX]+[A-E]?", found[1]) else text
