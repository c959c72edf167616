"""`link` on public corpora and on synthetic terms, beside TF-IDF, text2term and Gilda.

DATA_DIR/linking/TASK holds dictionary.tsv.gz, examples.tsv.gz and test.tsv.gz. The last line printed is JSON.
"""

import gzip
import json
import random
import re
import shutil
import subprocess
import sys
import time
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path
from typing import Any

from sklearn.feature_extraction.text import TfidfVectorizer

from atomlink import api
from atomlink.formats.tabular.writers import to_tsv
from atomlink.lake.release import Release
from atomlink.lake.schemas import ATOMS
from atomlink.matching.linking.synthetic_terms import mistyped
from atomlink.storage import Location
from harness import Results, find_release, hardware, parser, run_command

TASKS, RELEASE = ("ncbi-disease", "askapatient"), "disease-2026"
PRETRAINED = {"model.pretrained": "sentence-transformers/all-MiniLM-L6-v2", "model.pooling": "mean"}
PARTS = ("synthetic", "speed", "corpora", "peers", "pretrained")
DISTINCT, REPEATED = 100_000, 1_000_000
_GIVEN_NAMES = "Ada Ben Carlos Dana Elif Frank Grace Hiro Ines John Kwame Li Mary Nora Omar Paul Rosa Sam"
_SURNAMES = (
    "Adams Brown Chen Davis Evans Fischer Garcia Hunter Ito Jones Khan Miller Novak Smith Turner Wilson"
)
_SENTENCES = (
    "The patient|Her daughter|Our office|The nurse|He|The insurer",
    "will call back|sent the forms|moved the appointment|asked for a copy|paid the bill|left a message",
    "on Monday|after lunch|next week|by phone|at the front desk|before the holidays",
)


def rows_of(file: Path) -> list[dict[str, str]]:
    header, *lines = gzip.decompress(file.read_bytes()).decode().split("\n")[:-1]
    return [dict(zip(header.split("\t"), line.split("\t"), strict=True)) for line in lines]


def plain(term: str) -> str:
    return " ".join(re.findall(r"\w+", term.lower()))


def ask_peer(peer: str, names: list[tuple[str, str]], terms: list[str], work: Path) -> dict[str, Any]:
    folder, uv = work / peer, shutil.which("uv") or Path(__file__).parents[1] / ".tools/bin/uv"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / "task.json").write_text(json.dumps({"names": names, "terms": terms}))
    script = Path(__file__).absolute().with_name("link_peers.py")
    subprocess.run(
        [uv, "run", "--quiet", "--python", sys.executable, "--script", script, peer, "task.json"],
        cwd=folder,
        check=True,
    )
    return json.loads((folder / "task.out").read_text())


class Corpus:
    def __init__(self, folder: Path, work: Path) -> None:
        self.work, self.examples, self.test = (
            work,
            folder / "examples.tsv.gz",
            rows_of(folder / "test.tsv.gz"),
        )
        known = rows_of(self.examples) + rows_of(folder / "dictionary.tsv.gz")
        self.names, self.terms = (
            [(row["term"], row["code"]) for row in known],
            [row["term"] for row in self.test],
        )
        self.place = {"lake": work / "lake", "release": folder.name}
        api.ingest(folder / "dictionary.tsv.gz", **self.place)

    def scored(self, codes: list[str]) -> dict[str, float]:
        """A mention is right if all its rows are. It is unseen if a row's term is no known name."""
        seen, wrong, unseen = {plain(name) for name, _ in self.names}, set(), set()
        for row, code in zip(self.test, codes, strict=True):
            wrong |= {row["mention"]} if code not in row["answers"].split("|") else set()
            unseen |= {row["mention"]} if plain(row["term"]) not in seen else set()
        mentions = {row["mention"] for row in self.test}
        return {
            name: round(1 - len(wrong & own) / len(own), 4)
            for name, own in (("all", mentions), ("unseen", unseen))
        }

    def atomlink(self, has_examples: bool, settings: dict[str, str]) -> dict[str, float]:
        examples = self.examples if has_examples else None
        found = api.link(self.terms, examples=examples, best_guess=True, settings=settings, **self.place)
        accepted = [
            own["link_code"] in row["answers"].split("|")
            for own, row in zip(found, self.test, strict=True)
            if own["link_status"] == "accepted"
        ]
        shares = {"accepted": len(accepted) / len(found), "accepted_right": sum(accepted) / len(accepted)}
        return self.scored([own["link_code"] for own in found]) | {
            key: round(own, 4) for key, own in shares.items()
        }

    def tfidf(self) -> dict[str, float]:
        votes = defaultdict(Counter)
        for name, code in self.names:
            votes[plain(name)][code] += 1
        names, terms = list(votes), list(map(plain, self.terms))
        vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3))
        index = vectorizer.fit_transform(names).T.tocsr()
        nearest = (
            own if own in votes else names[(vectorizer.transform([own]) @ index).argmax()] for own in terms
        )
        return self.scored([votes[name].most_common(1)[0][0] for name in nearest])

    def peer(self, name: str) -> dict[str, float]:
        return self.scored(ask_peer(name, self.names, self.terms, self.work)["codes"])


class Synthetic:
    def __init__(self, files: Path, work: Path) -> None:
        self.work, self.place = work, {"lake": work / "lake", "release": files.name}
        self.options = "--lake", work / "lake", "--release", files.name
        api.ingest(files, **self.place)
        self.linker = api.load_linker(**self.place)
        self.linker.lookup("warm")
        atoms = Release(Location.of(work / "lake" / files.name)).snapshot(ATOMS).read(["text", "cui"])
        self.names = sorted(zip(*atoms.to_pydict().values(), strict=True))
        rng, terms = random.Random(0), dict[str, None]()
        while len(terms) < DISTINCT:
            terms[mistyped(rng.choice(self.names)[0], rng)] = None
        self.terms = list(terms)

    def slips(self) -> dict[str, float]:
        rng, concepts = random.Random(1), defaultdict(set)
        for name, cui in self.names:
            concepts[name.lower()].add(cui)
        names = [name for name, _ in rng.sample(self.names, 5000)]
        found = self.linker.link([mistyped(name, rng) for name in names])
        right = [
            own["link_concept"] in concepts[name.lower()] for own, name in zip(found, names, strict=True)
        ]
        accepted = [
            is_right for own, is_right in zip(found, right, strict=True) if own["link_status"] == "accepted"
        ]
        return {
            "found": sum(right) / len(right),
            "accepted": len(accepted) / len(right),
            "accepted_right": round(sum(accepted) / len(accepted), 4),
        }

    def other_text(self) -> dict[str, float]:
        rng = random.Random(2)
        formats = "%Y-%m-%d", "%d/%m/%Y", "%B %d, %Y", "%d %b %y"
        makers = {
            "dates": lambda: time.strftime(rng.choice(formats), time.gmtime(rng.randrange(2 * 10**9))),
            "people": lambda: f"{rng.choice(_GIVEN_NAMES.split())} {rng.choice(_SURNAMES.split())}",
            "sentences": lambda: " ".join(rng.choice(part.split("|")) for part in _SENTENCES),
        }
        found = {kind: self.linker.link([make() for _ in range(500)]) for kind, make in makers.items()}
        return {
            kind: sum(row["link_status"] == "no_match" for row in own) / len(own)
            for kind, own in found.items()
        }

    def lookup(self) -> float:
        times = []
        for _ in range(5):
            started = time.perf_counter()
            command = [sys.executable, "-m", "atomlink", "lookup", "astma", *self.options]
            subprocess.run(command, check=True, capture_output=True)
            times.append(time.perf_counter() - started)
        return round(sorted(times)[2], 2)

    def speed(self) -> dict[str, Any]:
        """Against text2term's time for mapping alone."""
        names = random.Random(3).sample(sorted({name for name, _ in self.names}), DISTINCT)
        figures = {"repeated": self._timed(self.terms * (REPEATED // DISTINCT))}
        for kind, terms in (("slips", self.terms), ("names", names)):
            ours, theirs = self._timed(terms), ask_peer("text2term", self.names, terms, self.work)["seconds"]
            figures[kind] = ours | {"text2term": round(theirs), "ratio": round(theirs / ours["seconds"], 1)}
        return figures

    def _timed(self, terms: list[str]) -> dict[str, float]:
        (file := self.work / "terms.tsv").write_bytes(to_tsv(["id", "term"], enumerate(terms)))
        return run_command("link", file, "--out", self.work / "linked.tsv", *self.options)[1]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    given = arguments.parse_args()
    results = Results(given.work, "link")
    if {"synthetic", "speed"} & set(given.parts):
        synthetic = Synthetic(find_release(given.data, RELEASE), results.work)
        for part, names in (("synthetic", ("slips", "other_text")), ("speed", ("lookup", "speed"))):
            for name in names * (part in given.parts):
                results.measure(name, getattr(synthetic, name))
    for task in TASKS * bool({"corpora", "peers", "pretrained"} & set(given.parts)):
        corpus = Corpus(given.data / "linking" / task, results.work)
        for part, settings in (("corpora", {}), ("pretrained", PRETRAINED)):
            for has_examples in (True, False) * (part in given.parts):
                name = f"{task}, {part}, {'with' if has_examples else 'without'} examples"
                results.measure(name, partial(corpus.atomlink, has_examples, settings))
        if "peers" in given.parts:
            results.measure(f"{task} TF-IDF", corpus.tfidf)
            for peer in ("text2term", "gilda"):
                results.measure(f"{task} {peer}", partial(corpus.peer, peer))
    print(json.dumps({"hardware": hardware(), **results.values}))


if __name__ == "__main__":
    main()
