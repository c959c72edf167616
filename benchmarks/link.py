"""`link` on every linking task, with its examples and without, beside TF-IDF, text2term and Gilda.

DATA_DIR/linking/TASK holds dictionary.tsv.gz, examples.tsv.gz and test.tsv.gz. Each task is answered by
trees that have not learned from its domain. With --development, a third of the examples are the terms,
and no test term is read. The last line printed is JSON.
"""

import hashlib
import json
import re
import time
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from atomlink import api
from atomlink.formats.tabular.writers import to_tsv
from harness import Results, ask_peer, hardware, parser, rows_of
from learn_ranker import TASKS, weights_without

DOMAINS = {"ncbi-disease": "diseases", "askapatient": "diseases"} | {
    task: own[0] for task, own in TASKS.items()
}
PARTS = ("atomlink", "removed", "tfidf", "text2term", "gilda")


def plain(term: str) -> str:
    return " ".join(re.findall(r"\w+", term.lower()))


def _hash(text: str) -> int:
    return hashlib.sha256(text.encode()).digest()[-1]


class Task:
    def __init__(self, data: Path, name: str, work: Path, is_development: bool) -> None:
        self.data, self.name, self.work = data, name, work
        self.file = data / "linking" / name / "dictionary.tsv.gz"
        self.dictionary, self.examples = rows_of(self.file), rows_of(self.file.with_name("examples.tsv.gz"))
        if is_development:
            held = [row for row in self.examples if _hash(plain(row["term"])) % 3 == 0]
            self.examples = [row for row in self.examples if _hash(plain(row["term"])) % 3]
            answers = defaultdict(set)
            for row in held:
                answers[row["term"]].add(row["code"])
            self.test = [
                {"mention": term, "term": term, "answers": "|".join(own)} for term, own in answers.items()
            ]
        else:
            self.test = rows_of(self.file.with_name("test.tsv.gz"))
        self.terms = [row["term"] for row in self.test]

    def known(self, has_examples: bool) -> list[tuple[str, str]]:
        return [(row["term"], row["code"]) for row in self.examples * has_examples + self.dictionary]

    def are_right(self, codes: list[str]) -> np.ndarray:
        return np.array(
            [code in row["answers"].split("|") for row, code in zip(self.test, codes, strict=True)]
        )

    def scored(self, codes: list[str], has_examples: bool) -> dict[str, float]:
        """A mention is right if all its rows are. It is unseen if a row's term is no known name."""
        seen = {plain(name) for name, _ in self.known(has_examples)}
        wrong = {
            row["mention"]
            for row, is_right in zip(self.test, self.are_right(codes), strict=True)
            if not is_right
        }
        mentions = {
            "right": {row["mention"] for row in self.test},
            "unseen_right": {row["mention"] for row in self.test if plain(row["term"]) not in seen},
        }
        return {name: round(1 - len(wrong & own) / len(own), 4) for name, own in mentions.items()}

    def linked(
        self, terms: list[str], vocabulary: Path, examples: list[dict[str, str]], **options: Any
    ) -> Any:
        settings = weights_without([DOMAINS[self.name]], self.data, self.work) | options.pop("settings", {})
        return api.link(
            terms,
            vocabulary=vocabulary,
            examples=examples or None,
            best_guess=True,
            settings=settings,
            **options,
        )

    def atomlink(self, has_examples: bool, **options: Any) -> dict[str, float]:
        self.linked(self.terms[:1], self.file, [], **options)
        started = time.perf_counter()
        found = self.linked(self.terms, self.file, self.examples * has_examples, **options)
        seconds, codes = time.perf_counter() - started, [row["link_code"] for row in found]
        is_right, status = self.are_right(codes), np.array([row["link_status"] for row in found])
        confidence = np.array([row["link_confidence"] or 0 for row in found])
        tenths = np.array_split(np.argsort(confidence, kind="stable"), 10)
        figures = {
            "accepted": np.mean(status == "accepted"),
            "accepted_right": is_right[status == "accepted"].mean() if "accepted" in status else 1,
            "hidden": np.mean(is_right & (status == "no_match")),
            "mean_confidence": confidence.mean(),
            "calibration_error": sum(abs((confidence - is_right)[own].sum()) for own in tenths) / len(found),
            "seconds": seconds,
        }
        return self.scored(codes, has_examples) | {
            name: round(float(own), 4) for name, own in figures.items()
        }

    def removed(self, has_examples: bool) -> dict[str, float]:
        """What becomes of the terms whose answers are gone, once a fifth of the answers are."""
        answers = [set(row["answers"].split("|")) for row in self.test]
        gone = {code for own in answers if _hash(min(own)) % 5 == 0 for code in own}
        terms = list(
            dict.fromkeys(term for term, own in zip(self.terms, answers, strict=True) if own <= gone)
        )
        rows = (row.values() for row in self.dictionary if row["code"] not in gone)
        (file := self.work / f"{self.name}-removed.tsv").write_bytes(to_tsv(list(self.dictionary[0]), rows))
        examples = [row for row in self.examples * has_examples if row["code"] not in gone]
        statuses = Counter(row["link_status"] for row in self.linked(terms, file, examples))
        return {"terms": len(terms)} | {
            own: round(statuses[own] / len(terms), 4) for own in ("accepted", "no_match")
        }

    def tfidf(self, has_examples: bool) -> dict[str, float]:
        votes = defaultdict(Counter)
        for name, code in self.known(has_examples):
            votes[plain(name)][code] += 1
        names, terms = list(votes), list(map(plain, self.terms))
        vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3))
        index = vectorizer.fit_transform(names).T.tocsr()
        nearest = {
            own: own if own in votes else names[(vectorizer.transform([own]) @ index).argmax()]
            for own in set(terms)
        }
        return self.scored([votes[nearest[term]].most_common(1)[0][0] for term in terms], has_examples)

    def text2term(self, has_examples: bool) -> dict[str, float]:
        return self.scored(
            ask_peer("text2term", self.known(has_examples), self.terms, self.work)["codes"], has_examples
        )

    def gilda(self, has_examples: bool) -> dict[str, float]:
        return self.scored(
            ask_peer("gilda", self.known(has_examples), self.terms, self.work)["codes"], has_examples
        )


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--tasks", nargs="+", choices=DOMAINS, default=list(DOMAINS))
    arguments.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    arguments.add_argument("--development", action="store_true")
    given = arguments.parse_args()
    results = Results(given.work, "link_development" if given.development else "link")
    for name in given.tasks:
        task = Task(given.data, name, results.work, given.development)
        for part in given.parts:
            for has_examples, how in ((False, "without"), (True, "with")):
                results.measure(f"{name}, {part}, {how} examples", partial(getattr(task, part), has_examples))
    print(json.dumps({"hardware": hardware(), **results.values}))


if __name__ == "__main__":
    main()
