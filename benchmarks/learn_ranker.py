"""Make the ranker's general trees anew, from real mappings of several domains.

They learn from the `examples` of four linking tasks, and from sources held out of two releases. No test
term is read. Without --out, they replace the trees that ship.
"""

import gzip
import pickle
import random
from collections.abc import Collection, Iterator
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import numpy as np

from atomlink.commands.link_index import linker_of
from atomlink.commands.vocabulary_files import view_of_files
from atomlink.config import load_settings
from atomlink.datasets.node_cache import code_checksum
from atomlink.formats.tabular.writers import to_tsv
from atomlink.matching.catalog.catalog import NONE
from atomlink.matching.features.general import Comparison
from atomlink.matching.ranker import GENERAL, WEIGHTS
from atomlink.matching.tasks.link.linker import CANDIDATES, WITHIN
from atomlink.matching.tasks.link.readings import readings
from atomlink.models.trees import Trees
from atomlink.storage import Location
from harness import Atom, Results, find_release, parser, release_atoms, rows_of

# The domain of each task that the trees may learn from, and how far its examples can be trusted.
TASKS = {
    "mimic-labs": ("labs", 1),
    "mimic-drug-products": ("drugs", 1),
    "bc5cdr-chemical": ("chemicals", 1),
    "icd9-procedures": ("procedures", 0.5),  # An example gives one of its term's many answers.
}
HELD_OUT = {
    "disease-2026": ("diseases", ("ICD10CM", "ORPHANET", "MSH")),
    "anatomy": ("anatomy", ("EMAPA", "ZFA")),
}
DOMAINS = [domain for domain, _ in (*TASKS.values(), *HELD_OUT.values())]
TERMS_OF_A_SOURCE = 1000
REMOVED = 0.05  # the share of terms that are asked again without their answer
FOREIGN = 0.05  # and of those from other domains, which have none
# A held-out source's inexact names lack an answer far more often than people's terms do.
WITHOUT_AN_ANSWER = 0.25  # the weight of such a list


class Mappings(NamedTuple):
    domain: str
    trust: float
    dictionary: Path
    terms: list[str]
    codes: list[str]


class Lists(NamedTuple):
    domain: str
    trust: float
    query: np.ndarray
    is_right: np.ndarray
    features: np.ndarray

    @property
    def weights(self) -> np.ndarray:
        return (
            self.trust
            * np.where(np.bincount(self.query, self.is_right) > 0, 1, WITHOUT_AN_ANSWER)[self.query]
        )


def mappings(data: Path, work: Path) -> Iterator[Mappings]:
    for task, (domain, trust) in TASKS.items():
        folder = data / "linking" / task
        examples = {row["term"]: row["code"] for row in rows_of(folder / "examples.tsv.gz")}
        yield Mappings(domain, trust, folder / "dictionary.tsv.gz", list(examples), list(examples.values()))
    for release, (domain, sources) in HELD_OUT.items():
        atoms = list(release_atoms(find_release(data, release)))
        for source in sources:
            others = [atom for atom in atoms if atom.source != source]
            code_of = {atom.concept: f"{atom.source}:{atom.code}" for atom in others}
            terms = {
                atom.term: code_of[atom.concept]
                for atom in atoms
                if atom.source == source and atom.concept in code_of
            }
            chosen = random.Random(0).sample(sorted(terms), min(TERMS_OF_A_SOURCE, len(terms)))
            rows = (atom._replace(code=f"{atom.source}:{atom.code}") for atom in others)
            (file := work / f"without-{source}.tsv").write_bytes(to_tsv(Atom._fields, rows))
            yield Mappings(domain, 1, file, chosen, [terms[term] for term in chosen])


def lists_of(own: Mappings, foreign: list[str], removed: float = REMOVED) -> Lists:
    """The candidates of each term, of some terms whose answer is removed, and of the `foreign` ones."""
    settings = load_settings("default", {})
    dictionary, index = linker_of(
        view_of_files([Location.of(own.dictionary)], settings), None, None, settings
    ).folders.mapped()
    catalog, codes, rng = dictionary.catalog, dictionary.codes, np.random.default_rng(0)
    concept_of = dict(zip(codes.code.to_pylist(), codes.concept_of(np.arange(len(codes.code))), strict=True))
    answers = np.array([concept_of[code] for code in own.codes])
    again = np.flatnonzero(rng.random(len(answers)) < removed)
    is_removed = np.isin(catalog.concept_of, answers[again])
    rounds = [
        (own.terms + foreign, np.append(answers, [NONE] * len(foreign)), index),
        ([own.terms[row] for row in again], answers[again], index.among(~is_removed)),
    ]
    parts, asked = [], 0
    for terms, concepts, among in rounds:
        if terms:
            queries = among.read(readings(terms, dictionary.long_form_of), np.arange(len(terms)))
            found = among.candidates(queries, catalog, CANDIDATES, WITHIN)
            features = Comparison.of(queries, catalog, among, found).features()
            parts.append((found.query + asked, found.concept == concepts[found.query], features))
            asked += len(terms)
    return Lists(own.domain, own.trust, *map(np.concatenate, zip(*parts, strict=True)))


def every_list(data: Path, work: Path) -> list[Lists]:
    if not (file := work / f"lists-{code_checksum()}.pickle").exists():
        every, lists = list(mappings(data, work)), []
        for own in every:
            # A task's terms are for its own domain's lists alone, so that leaving that out leaves them out.
            others = [
                term for other in every[len(TASKS) :] if other.domain != own.domain for term in other.terms
            ]
            lists.append(lists_of(own, random.Random(0).sample(others, round(FOREIGN * len(own.terms)))))
        file.write_bytes(pickle.dumps([tuple(own) for own in lists]))
    return [Lists(*own) for own in pickle.loads(file.read_bytes())]


def learn(every: list[Lists], without: Collection[str] = ()) -> Trees:
    """Each domain weighs about as much as any other, however many terms it has."""
    kept = [own for own in every if own.domain not in without]
    sizes = [own.query.max() + 1 for own in kept]
    terms = {
        domain: sum(size for own, size in zip(kept, sizes, strict=True) if own.domain == domain)
        for domain in DOMAINS
    }
    weights = [own.weights * (1000 / terms[own.domain]) ** 0.75 for own in kept]
    lists = [own.query + start for own, start in zip(kept, np.cumsum([0, *sizes]), strict=False)]
    features, labels = (
        np.concatenate([getattr(own, name) for own in kept]) for name in ("features", "is_right")
    )
    return Trees(GENERAL).fit(
        features, labels, 0, weights=np.concatenate(weights), lists=np.concatenate(lists)
    )


def weights_without(domains: Collection[str], data: Path, work: Path) -> dict[str, str]:
    """The setting that makes atomlink use trees that have not learned from these domains."""
    if not (file := work / f"without-{'-'.join(domains)}-{code_checksum()}.json").exists():
        file.write_bytes(learn(every_list(data, work), domains).grown)
    return {"matcher.weights": str(file)}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument(
        "--without", nargs="+", choices=DOMAINS, default=(), help="leave these domains out"
    )
    arguments.add_argument("--out", type=Path, default=resources.files("atomlink.matching") / WEIGHTS)
    given = arguments.parse_args()
    results = Results(given.work, "learn_ranker")
    trees = learn(every_list(given.data, results.work), given.without)
    given.out.write_bytes(gzip.compress(trees.grown, mtime=0))
    print(f"Wrote {given.out}")


if __name__ == "__main__":
    main()
