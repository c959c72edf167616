"""How often `link` accepts a name whose concept is gone, when another concept's name is nearly the same.

It finds concepts whose names differ by one edit, one mark or their order, removes one of the two, and
links that one's name. Any acceptance is then wrong. The last line printed is JSON.
"""

import csv
import gzip
import json
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

from rapidfuzz.distance import OSA

from atomlink import api
from atomlink.formats.tabular.writers import to_tsv
from atomlink.text.general_words import GeneralWords, Standing
from harness import Atom, Results, find_release, hardware, parser, release_atoms
from learn_words import open_words, words_in

CATALOGS = ("disease-2026", "chebi", "mimic-drug-products", "mimic-labs")
KINDS = ("edit", "mark", "order")
MOST_CASES = 2000
MOST_REMOVED = 0.15  # of the concepts, so that the catalog stays much as it was
LONGEST = 80


class Case(NamedTuple):
    kind: str
    removed: Atom
    kept: Atom


class Question(NamedTuple):
    kind: str
    term: str
    neighbour: str
    is_of_one_source: bool  # Two sources' names may be one concept that nobody has merged.


def atoms_of(data: Path, catalog: str) -> list[Atom]:
    if catalog.startswith("mimic"):
        with gzip.open(data / "linking" / catalog / "dictionary.tsv.gz", "rt", encoding="utf-8") as file:
            rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
            return [Atom(row["source"], row["code"], f"C{row['code']}", row["term"]) for row in rows]
    atoms = release_atoms(find_release(data, "open-large" if catalog == "chebi" else catalog))
    return [atom for atom in atoms if catalog != "chebi" or atom.source == "CHEBI"]


def neighbours(atoms: list[Atom]) -> Iterator[Case]:
    """Each name that only one concept has, with one such name of another concept that is nearly it."""
    by_text = defaultdict(list)
    for atom in atoms:
        by_text[atom.term.casefold()].append(atom)
    unique = {
        text: own[0]
        for text, own in by_text.items()
        if len({atom.concept for atom in own}) == 1 and 3 < len(text) <= LONGEST
    }
    groups = defaultdict(list)
    for text in unique:
        groups[" ".join(sorted(_pieces(text)))].append(text)
    found = {}
    for texts in groups.values():
        for text in texts:
            for other in texts[:20]:
                if unique[text].concept != unique[other].concept and _pieces(text) != _pieces(other):
                    found[text] = "order", other
    for text, other in _one_edit_apart(list(unique)):
        if unique[text].concept != unique[other].concept:
            is_mark = "".join(filter(str.isalnum, text)) == "".join(filter(str.isalnum, other))
            found[text] = "mark" if is_mark else "edit", other
    for text, (kind, other) in found.items():
        yield Case(kind, unique[text], unique[other])


def _pieces(text: str) -> list[str]:
    return re.findall(r"\d+|[^\W\d_]+", text)


def _one_edit_apart(texts: list[str]) -> Iterator[tuple[str, str]]:
    """Two such texts become equal when at most one letter is left out of each."""
    by_length = defaultdict(list)
    for text in texts:
        by_length[len(text)].append(text)
    for length in sorted(by_length):
        shortened = defaultdict(list)
        for text in by_length[length]:
            for short in dict.fromkeys(text[:at] + text[at + 1 :] for at in range(length)):
                shortened[short].append(text)
        for text in by_length.get(length - 1, ()):
            shortened[text].append(text)
        for group in shortened.values():
            for text, other in zip(group, group[1:] + group[:1], strict=True):
                if OSA.distance(text, other) == 1:
                    yield text, other


def chosen_cases(atoms: list[Atom], half: str) -> list[Case]:
    """A hash of both concepts puts a pair in the half that served development, or in the one that tests."""
    cases, removed, kept = [], set(), set()
    most = min(MOST_CASES, MOST_REMOVED * len({atom.concept for atom in atoms}))
    for case in sorted(neighbours(atoms), key=lambda case: (_hash(case.removed.term), case)):
        is_test = _hash(" ".join(sorted((case.removed.concept, case.kept.concept)))) % 2 == 0
        is_free = removed.isdisjoint((case.removed.concept, case.kept.concept))
        if is_test == (half == "test") and is_free and case.removed.concept not in kept:
            cases.append(case)
            removed.add(case.removed.concept)
            kept.add(case.kept.concept)
            if len(cases) >= most:
                break
    return cases


def _hash(text: str) -> int:
    return zlib.crc32(text.encode())


def prepared(data: Path, work: Path, catalog: str, half: str) -> tuple[list[Question], dict[str, Any]]:
    """The questions, and the place of the release that lacks their concepts."""
    name = f"{catalog}-{half}"
    place, listed = {"lake": work / "lake", "release": name}, work / f"{name}-cases.json"
    if not listed.exists():
        atoms = atoms_of(data, catalog)
        cases = chosen_cases(atoms, half)
        removed = {case.removed.concept for case in cases}
        (table := work / f"{name}.tsv").write_bytes(
            to_tsv(Atom._fields, (atom for atom in atoms if atom.concept not in removed))
        )
        api.ingest(table, **place)
        questions = [(kind, gone.term, kept.term, gone.source == kept.source) for kind, gone, kept in cases]
        listed.write_text(json.dumps(questions))
    return [Question(*row) for row in json.loads(listed.read_text())], place


def accepted(data: Path, work: Path, catalog: str, half: str) -> dict[str, Any]:
    questions, place = prepared(data, work, catalog, half)
    # The words that ship were learned from these very sources, so they are learned again without these.
    telling = {word for own in questions for word in set(words_in(own.term)) - set(words_in(own.neighbour))}
    words = open_words(data)
    held_out = {word: own for word, own in words.items() if own > Standing.BIOMEDICAL or word not in telling}
    with patch("atomlink.text.slips.general_words", cache(partial(GeneralWords.learn, held_out))):
        answers = api.link([question.term for question in questions], **place)
    wrong = {
        question: answer["link_reason"]
        for question, answer in zip(questions, answers, strict=True)
        if answer["link_status"] == "accepted"
    }
    listing = to_tsv((*Question._fields, "reason"), ((*question, why) for question, why in wrong.items()))
    (work / f"{catalog}-{half}-accepted.tsv").write_bytes(listing)
    groups = {
        "all": questions,
        **{kind: [question for question in questions if question.kind == kind] for kind in KINDS},
        "of one source": [question for question in questions if question.is_of_one_source],
    }
    return {name: f"{len(wrong.keys() & set(group))} of {len(group)}" for name, group in groups.items()}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--catalogs", nargs="+", choices=CATALOGS, default=CATALOGS)
    arguments.add_argument("--half", choices=("test", "development"), default="test")
    given = arguments.parse_args()
    results = Results(given.work, "near_neighbours")
    for catalog in given.catalogs:
        measurement = partial(accepted, given.data, results.work, catalog, given.half)
        results.measure(f"{catalog}, {given.half}", measurement)
    print(json.dumps({"hardware": hardware(), **results.values}))


if __name__ == "__main__":
    main()
