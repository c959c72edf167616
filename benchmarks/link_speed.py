"""How soon `link` answers: from a file, for many terms, and from an Athena download of the real size.

Terms and the download are synthetic, and made of the names of `disease-2026` and `open-large`. The last
line printed is JSON.
"""

import json
import os
import random
import shutil
import time
import zlib
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from atomlink import api
from atomlink.config import IngestSettings
from atomlink.formats.tabular.writers import to_tsv
from atomlink.formats.vocabularies import read_vocabulary
from atomlink.storage import Location
from harness import (
    Results,
    ask_peer,
    find_release,
    hardware,
    mistyped,
    parser,
    release_atoms,
    rows_of,
    run_command,
    run_peer,
)

PARTS = ("from_a_file", "slips", "other_text", "many_terms", "athena")
DISTINCT, REPEATED = 100_000, 1_000_000
CONCEPTS, RELATIONSHIPS, SYNONYMS = 6_000_000, 40_000_000, 2_000_000
_GIVEN_NAMES = "Ada Ben Carlos Dana Elif Frank Grace Hiro Ines John Kwame Li Mary Nora Omar Paul Rosa Sam"
_SURNAMES = (
    "Adams Brown Chen Davis Evans Fischer Garcia Hunter Ito Jones Khan Miller Novak Smith Turner Wilson"
)
_SENTENCES = (
    "The patient|Her daughter|Our office|The nurse|He|The insurer",
    "will call back|sent the forms|moved the appointment|asked for a copy|paid the bill|left a message",
    "on Monday|after lunch|next week|by phone|at the front desk|before the holidays",
)
_MODIFIERS = "left", "right", "severe", "mild", "recurrent", "suspected", "since childhood", "untreated"


class Speed:
    def __init__(self, data: Path, work: Path) -> None:
        self.data, self.work, self.release = data, work, find_release(data, "disease-2026")

    @cached_property
    def names(self) -> list[tuple[str, str]]:
        return sorted((atom.term, atom.concept) for atom in release_atoms(self.release))

    def from_a_file(self) -> dict[str, Any]:
        """Whole processes. The first call also compiles atomlink's kernels, as after an installation."""
        ontology = self.data / "ontologies" / "doid-2020-12-22.obo.gz"
        terms = [row["term"] for row in rows_of(self.data / "linking/ncbi-disease/test.tsv.gz")]
        for folder in ("cold", "kernels"):
            shutil.rmtree(self.work / folder, ignore_errors=True)
        options, figures = ("--vocabulary", ontology, "--set", f"workers.cache_dir={self.work / 'cold'}"), {}
        with patch.dict(os.environ, NUMBA_CACHE_DIR=str(self.work / "kernels")):
            figures["after_installation"] = self._timed(terms, *options)["seconds"]
            shutil.rmtree(self.work / "cold")
            for name in ("cold", "second"):
                figures[name] = self._timed(terms, *options)["seconds"]
        entries = read_vocabulary(Location.of(ontology), IngestSettings()).entries
        task = {"names": [(name, entry.code) for entry in entries for name in entry.names], "terms": terms}
        run_peer("text2term_from_a_file", task, self.work)  # Its own first call compiles its bytecode.
        return figures | {
            "text2term": round(run_peer("text2term_from_a_file", task, self.work)["seconds"], 1)
        }

    def slips(self) -> dict[str, float]:
        rng, concepts = random.Random(1), defaultdict(set)
        for name, cui in self.names:
            concepts[name.lower()].add(cui)
        names = [name for name, _ in rng.sample(self.names, 5000)]
        found = api.link([mistyped(name, rng) for name in names], vocabulary=self.release)
        is_right = np.array(
            [own["link_concept"] in concepts[name.lower()] for own, name in zip(found, names, strict=True)]
        )
        is_accepted = np.array([own["link_status"] == "accepted" for own in found])
        return {
            "found": is_right.mean(),
            "accepted": is_accepted.mean(),
            "accepted_right": round(is_right[is_accepted].mean(), 4),
        }

    def other_text(self) -> dict[str, float]:
        """The shares that get `no_match`."""
        rng = random.Random(2)
        formats = "%Y-%m-%d", "%d/%m/%Y", "%B %d, %Y", "%d %b %y"
        makers = {
            "dates": lambda: time.strftime(rng.choice(formats), time.gmtime(rng.randrange(2 * 10**9))),
            "people": lambda: f"{rng.choice(_GIVEN_NAMES.split())} {rng.choice(_SURNAMES.split())}",
            "sentences": lambda: " ".join(rng.choice(part.split("|")) for part in _SENTENCES),
        }
        found = {
            kind: api.link([make() for _ in range(500)], vocabulary=self.release)
            for kind, make in makers.items()
        }
        return {
            kind: sum(row["link_status"] == "no_match" for row in own) / len(own)
            for kind, own in found.items()
        }

    def many_terms(self) -> dict[str, Any]:
        """Against text2term's mapping alone. Names with a slip and a further word all need ranking."""
        rng, options = random.Random(3), ("--vocabulary", self.release)
        names = rng.sample(sorted({name for name, _ in self.names}), DISTINCT)
        slips = [mistyped(name, rng) for name in names]
        ranked = [f"{name}, {_MODIFIERS[zlib.crc32(name.encode()) % len(_MODIFIERS)]}" for name in slips]
        self._timed(ranked[:100], *options)
        figures = {"repeated": self._timed(slips * (REPEATED // DISTINCT), *options)}
        for kind, terms in (("ranked", ranked), ("slips", slips)):
            ours, theirs = (
                self._timed(terms, *options),
                ask_peer("text2term", self.names, terms, self.work)["seconds"],
            )
            figures[kind] = ours | {"text2term": round(theirs), "ratio": round(theirs / ours["seconds"], 1)}
        return figures

    def athena(self) -> dict[str, Any]:
        if not (folder := self.work / "athena").exists():
            write_athena([atom.term for atom in release_atoms(find_release(self.data, "open-large"))], folder)
        shutil.rmtree(cache := self.work / "athena-cache", ignore_errors=True)
        terms = [name for name, _ in random.Random(4).sample(self.names, 1000)]
        options = (
            "--vocabulary",
            folder,
            "--standard",
            "--domain",
            "Condition",
            "--set",
            f"workers.cache_dir={cache}",
        )
        figures = {name: self._timed(terms, *options) for name in ("first", "second")}
        return figures | {"with_omop": self._timed(terms, *options, "--omop", self.work / "map.csv")}

    def _timed(self, terms: list[str], *options: object) -> dict[str, float]:
        (file := self.work / "terms.tsv").write_bytes(to_tsv(["id", "term"], enumerate(terms)))
        (out := self.work / "linked.tsv").unlink(missing_ok=True)
        return run_command("link", file, "--out", out, *options)[1]


def write_athena(names: list[str], folder: Path) -> None:
    """Real names, most with a made-up dose. Half are standard, and most others map to one of those."""
    rng, texts = np.random.default_rng(0), pc.replace_substring_regex(pa.array(names), '["\t]', " ")
    (draft := folder.with_suffix(".partial")).mkdir(exist_ok=True)

    def named(rows: np.ndarray) -> pa.Array:
        doses = pc.binary_join_element_wise(
            " ", pa.array(rng.integers(1, 2000, len(rows))).cast(pa.string()), " MG", ""
        )
        return pc.binary_join_element_wise(
            texts.take(rows % len(texts)), pc.if_else(rows < len(texts), "", doses), ""
        )

    def one_of(values: str, places: np.ndarray) -> pa.Array:
        return pa.array(values.split("|")).take(places % len(values.split("|")))

    def write(name: str, count: int, columns_of: Any) -> None:
        with (draft / f"{name}.csv").open("wb") as file:
            for start in range(0, count, 1_000_000):
                table = pa.table(columns_of(np.arange(start, start + 1_000_000)))
                file.write(("\t".join(table.column_names) + "\n").encode() * (not start))
                csv.write_csv(
                    table, file, csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
                )

    def validity(rows: np.ndarray) -> dict[str, pa.Array]:
        dates = {"valid_start_date": one_of("19700101", rows), "valid_end_date": one_of("20991231", rows)}
        return dates | {"invalid_reason": one_of("|" * 19 + "U", rows)}

    def relationships(rows: np.ndarray) -> dict[str, Any]:
        first, kind = rows % CONCEPTS, rows // CONCEPTS
        others = np.where(kind == 1, first // 8 * 2, rng.integers(CONCEPTS, size=len(rows)))
        kinds = one_of("Maps to|Is a|Mapped from|Subsumes|Has brand name|Brand name of|Has dose form", kind)
        second = np.where(kind == 0, first // 2 * 2, others)
        return {"concept_id_1": first, "concept_id_2": second, "relationship_id": kinds} | validity(rows)

    write(
        "CONCEPT",
        CONCEPTS,
        lambda rows: (
            {
                "concept_id": rows,
                "concept_name": named(rows),
                "domain_id": one_of("Condition|Drug|Drug|Drug|Procedure|Measurement|Observation", rows // 2),
                "vocabulary_id": one_of("SNOMED|ICD10CM|RxNorm|NDC|RxNorm Extension|SPL", rows),
                "concept_class_id": one_of("Disorder|Clinical Drug|Branded Drug", rows // 2),
                "standard_concept": one_of("S|", rows),
                "concept_code": rows + 10_000_000,
            }
            | validity(rows)
        ),
    )
    write("CONCEPT_RELATIONSHIP", RELATIONSHIPS, relationships)
    write(
        "CONCEPT_SYNONYM",
        SYNONYMS,
        lambda rows: {
            "concept_id": rows,
            "concept_synonym_name": named(rows + 2 * len(texts)),
            "language_concept_id": one_of("4180186", rows),
        },
    )
    draft.rename(folder)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    given = arguments.parse_args()
    results = Results(given.work, "link_speed")
    speed = Speed(given.data, results.work)
    for part in given.parts:
        results.measure(part, getattr(speed, part))
    print(json.dumps({"hardware": hardware(), **results.values}))


if __name__ == "__main__":
    main()
