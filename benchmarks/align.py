"""Align ontologies beside equal names, and rebuild releases' concepts beside the baselines.

The `development` tasks are those on which settings were chosen. `oaei` only measures. The last line
printed is JSON.
"""

import json
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

from atomlink import api
from atomlink.config import IngestSettings
from atomlink.formats.mappings.oaei import read_mappings
from atomlink.formats.mappings.sssom import read_sssom
from atomlink.formats.ontology.source_concepts import SourceConcept
from atomlink.formats.tabular.writers import to_tsv
from atomlink.formats.vocabularies import read_vocabulary
from atomlink.lake.release import Release
from atomlink.lake.schemas import ATOMS, EDGES
from atomlink.matching.catalog.catalog import Catalog
from atomlink.matching.tasks.alignment import agreement, reference_pairs
from atomlink.storage import Location
from harness import Results, find_release, hardware, parser, run_command
from learn_ranker import weights_without

SOURCE_PAIRS = (
    ("anatomy", "EMAPA", "UBERON"),
    ("anatomy", "ZFA", "UBERON"),
    ("disease-2026", "ICD10CM", "DOID"),
)
FORMS = ("{}", "blorvic {}", "{} quendle")  # The words are made up.
FIGURES = ("mappings", "precision", "recall", "f1")
Files = tuple[Path, Path, Path]  # two ontologies and their reference


def of_sources(data: Path, work: Path, release: str, *sources: str) -> Files:
    """Two sources of a release as terms tables. Codes with one CUI are the reference."""
    api.ingest(find_release(data, release), lake=work / "default")
    stored = Release(Location.of(work / "default" / release))
    parents, codes, rows = defaultdict(list), defaultdict(set), defaultdict(list)
    for edge in stored.companion(stored.snapshot(ATOMS), EDGES).read(["child", "parent"]).to_pylist():
        parents[edge["child"]].append(edge["parent"].partition("|")[2])
    for atom in (
        stored.snapshot(ATOMS).read(["source", "source_concept", "cui", "text", "preferred"]).to_pylist()
    ):
        source, _, code = atom["source_concept"].partition("|")
        rows[source].append(
            (source, code, atom["text"], int(atom["preferred"]), "|".join(parents[atom["source_concept"]]))
        )
        codes[source, atom["cui"]].add(code if ":" in code else f"{source}:{code}")
    for source in sources:
        (work / f"{source}.tsv").write_bytes(
            to_tsv(("source", "code", "term", "preferred", "parents"), rows[source])
        )
    pairs = [
        (a, b)
        for (source, cui), own in codes.items()
        if source == sources[0]
        for a in own
        for b in codes.get((sources[1], cui), ())
    ]
    return (
        work / f"{sources[0]}.tsv",
        work / f"{sources[1]}.tsv",
        _reference(work / f"{'-'.join(sources)}.sssom.tsv", pairs),
    )


def through_mondo(data: Path, work: Path) -> Files:
    doid, ncit = (
        {
            row.subject.curie: row.object.curie
            for row in read_sssom(Location.of(data / "ontologies" / f"mondo_exactmatch_{name}.sssom.tsv.gz"))[
                0
            ]
        }
        for name in ("doid", "ncit")
    )
    reference = _reference(
        work / "DOID-NCIT.sssom.tsv", [(doid[hub], ncit[hub]) for hub in doid if hub in ncit]
    )
    return (
        data / "ontologies" / "doid-2020-12-22.obo.gz",
        data / "ontologies" / "ncit-disease-2018-06-08.json.gz",
        reference,
    )


def wrapped(files: Files, work: Path, form: str) -> Files:
    """The first ontology without its synonyms, and with four in five of its labels put in this form."""
    entries = read_vocabulary(Location.of(files[0]), IngestSettings(), related_if_no_exact=True).entries
    stanzas = [
        f"[Term]\nid: {entry.iri}\nname: {form.format(entry.names[0]) if at % 5 else entry.names[0]}\n"
        + "".join(f"is_a: {entries[parent].iri}\n" for parent in parents)
        for at, (entry, parents) in enumerate(zip(entries, _parents(entries), strict=True))
    ]
    (file := work / f"wrapped-{form.format('NAME').replace(' ', '-')}.obo").write_text(
        "\n".join(stanzas), "utf-8"
    )
    return file, *files[1:]


def _parents(entries: list[SourceConcept]) -> list[list[int]]:
    parents = Catalog.of_entries(entries).parents
    return [parents.row(at).tolist() for at in range(len(entries))]


def trees_without(domains: list[str], data: Path, work: Path) -> list[str]:
    """The option for general trees that have not learned from these domains."""
    return ["--set", "{}={}".format(*weights_without(domains, data, work).popitem())]


def aligned(files: Files, out: Path, *options: object) -> dict[str, Any]:
    summary, cost = run_command("align", *files[:2], "--reference", files[2], "--out", out, *options)
    return {key: round(summary[key], 4) for key in FIGURES} | cost


def of_known_sources(files: Files, out: Path) -> dict[str, Any]:
    """For a reference that says nothing of the first ontology's other classes."""
    first, second = (read_vocabulary(Location.of(file), IngestSettings()).entries for file in files[:2])
    expected, found = (
        reference_pairs(read_mappings(Location.of(file)), first, second)[0]
        for file in (files[2], out / "alignment.rdf")
    )
    known = {source for source, _ in expected}
    return {
        key: round(own, 4)
        for key, own in agreement({pair for pair in found if pair[0] in known}, expected).items()
    }


def equal_names(files: Files) -> dict[str, Any]:
    """Classes that share a name, ignoring case and underscores."""
    first, second = (
        read_vocabulary(Location.of(file), IngestSettings(), related_if_no_exact=True).entries
        for file in files[:2]
    )
    named = defaultdict(set)
    for entry in second:
        for name in entry.names:
            named[name.lower().replace("_", " ")].add(entry.iri)
    found = {
        (entry.iri, iri)
        for entry in first
        for name in entry.names
        for iri in named.get(name.lower().replace("_", " "), ())
    }
    figures = agreement(found, reference_pairs(read_mappings(Location.of(files[2])), first, second)[0]) | {
        "mappings": len(found)
    }
    return {key: round(figures[key], 4) for key in FIGURES}


def clustered(data: Path, work: Path, release: str) -> dict[str, Any]:
    place = {"lake": work / "default", "release": release}
    api.ingest(find_release(data, release), **place)
    api.train(model="matcher", settings=weights_without(["diseases"], data, work), **place)
    option = trees_without(["diseases"], data, work)
    summary, cost = run_command("cluster", "--lake", place["lake"], "--release", release, *option)
    return summary | cost


def _reference(path: Path, pairs: list[tuple[str, str]]) -> Path:
    path.write_bytes(
        to_tsv(
            ("subject_id", "predicate_id", "object_id"), sorted((a, "skos:exactMatch", b) for a, b in pairs)
        )
    )
    return path


def main() -> None:
    arguments = parser(__doc__)
    parts = ["development", "oaei", "wrapped", "loinc-chebi", "disease-2026", "open-large"]
    arguments.add_argument("--parts", nargs="*", default=parts, choices=parts, help="a release is clustered")
    options = arguments.parse_args()
    results, data, tasks = Results(options.work, "align"), options.data, {}
    oaei = tuple(
        data / "oaei-anatomy" / name for name in ("mouse.owl.gz", "human.owl.gz", "reference.rdf.gz")
    )
    if "development" in options.parts:
        tasks |= {"-".join(pair[1:]): of_sources(data, results.work, *pair) for pair in SOURCE_PAIRS}
        tasks["DOID-NCIT"] = through_mondo(data, results.work)
    if "oaei" in options.parts:
        tasks["OAEI"] = oaei
    if "wrapped" in options.parts:
        tasks |= {f"OAEI, labels as {form}": wrapped(oaei, results.work, form) for form in FORMS}
    if "loinc-chebi" in options.parts:
        names = "source.obo.gz", "target.obo.gz", "reference.sssom.tsv.gz"
        tasks["LOINC-ChEBI"] = tuple(data / "loinc-chebi" / name for name in names)
    for name, files in tasks.items():
        domains = (
            ["chemicals", "labs"] if "ChEBI" in name else ["diseases"] if "DOID" in name else ["anatomy"]
        )
        trees = trees_without(domains, data, results.work)
        results.measure(f"{name}, equal names", partial(equal_names, files))
        results.measure(name, partial(aligned, files, results.work / name, *trees))
    if "oaei" in options.parts:
        api.ingest(find_release(data, "anatomy"), lake=results.work / "default")
        background = "--background", "anatomy", "--lake", results.work / "default"
        background = *background, *trees_without(["anatomy"], data, results.work)
        results.measure(
            "OAEI with anatomy", partial(aligned, tasks["OAEI"], results.work / "OAEI-anatomy", *background)
        )
    if "loinc-chebi" in options.parts:
        results.measure(
            "LOINC-ChEBI, of the reference's sources",
            partial(of_known_sources, tasks["LOINC-ChEBI"], results.work / "LOINC-ChEBI"),
        )
    for release in (part for part in options.parts if part in parts[4:]):
        results.measure(f"cluster {release}", partial(clustered, data, results.work, release))
    print(json.dumps({"hardware": hardware()} | results.values))


if __name__ == "__main__":
    main()
