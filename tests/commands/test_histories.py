"""Random histories of a map. After each step every verdict is on its row, and no other exists."""

import itertools
import random
import shutil

import pytest

from atomlink import api, storage
from atomlink.errors import InputError
from atomlink.formats.mappings.verdict_files import read_verdicts
from atomlink.storage import Location
from releases import invented_diseases, read_tsv, rows, spelt, write_release, write_rows, write_tsv

IGNORE = "ignore"
RELEASES = ("first", "second")
MERGED = {"C1": "C0", "C3": "C2"}  # in the second release
TARGETS = [f"C{number}" for number in range(12)]


@pytest.fixture(scope="module")
def releases(spark, quick, tmp_path_factory):
    folder, (atoms, links) = tmp_path_factory.mktemp("histories"), invented_diseases(150)
    atoms = [spelt(row).split("|", 1) for row in atoms]
    write_release(folder / "first", ["|".join(row) for row in atoms], links)
    write_release(folder / "second", [f"{MERGED.get(cui, cui)}|{rest}" for cui, rest in atoms], links)
    (folder / "second/META/MRCUI.RRF").write_text(
        "".join(f"{old}|2025AA|SY|||{new}|Y|\n" for old, new in MERGED.items())
    )
    for name in RELEASES:
        api.ingest(folder / name, lake=folder / "lake")
    return {"lake": folder / "lake", "settings": quick}


class Link:
    """A task has an output, a file in it that people edit, and a way to edit that."""

    keeps_its_output = False

    def __init__(self, options):
        self.options = options

    def run(self, terms, out, release, **given):
        if previous := given.pop("previous", None):
            given["previous"] = self.sheet(previous)
        api.link(terms, out=self.sheet(out), release=release, **self.options, **given)

    def sheet(self, out):
        return out / "map.tsv"

    def target(self, code, rng):
        return rng.choice(TARGETS)

    def edit(self, table, code, answer):
        row = next(row for row in table if row["code"] == code)
        row |= {"link_status": IGNORE} if answer == IGNORE else {"link_status": "ok", "link_concept": answer}

    def answers(self, out):
        return {
            row["code"]: row["link_concept"] or IGNORE
            for row in read_tsv(self.sheet(out))
            if row["link_reason"].startswith("a reviewer")
        }

    def judged(self, out):
        return {verdict.code for verdict in read_verdicts(Location.of(self.sheet(out)))}


class Insert(Link):
    keeps_its_output = True

    def run(self, terms, out, release, **given):
        api.insert(terms, out=out, release=release, **self.options, **given)

    def sheet(self, out):
        return out / "decisions.tsv"

    def edit(self, table, code, answer):
        row = next(row for row in table if row["code"] == code)
        row |= {"status": IGNORE} if answer == IGNORE else {"status": "ok", "concept": answer}

    def answers(self, out):
        return {
            row["code"]: IGNORE if row["status"] == "ignored" else row["concept"]
            for row in read_tsv(self.sheet(out))
            if row["status"] in ("reviewed", "ignored")
        }


class Align(Link):
    keeps_its_output = True

    def run(self, terms, out, release, reviewed=(), previous=None):
        """The other ontology's second edition has more classes."""
        names = {row["cui"]: row["text"] for row in rows(self.options["lake"], "first", "atoms")}
        classes = sorted(cui for cui in names if cui in TARGETS or cui.startswith("C1"))
        more = [cui for cui in names if cui.startswith("C2")] if release == "second" else []
        other = write_tsv(
            terms.with_name("other.tsv"),
            ("source", "code", "term"),
            *(("B", cui, names[cui]) for cui in dict.fromkeys([*classes, *more])),
        )
        reviewed = [*([self.sheet(previous)] if previous else []), *reviewed]
        api.align(terms, other, out=out, reviewed=reviewed, one_to_one=True, **self.options)

    def sheet(self, out):
        return out / "reviewed.tsv"

    def target(self, code, rng):
        """No two rows ask for one class."""
        return f"B:C{100 + 2 * int(code) + rng.randrange(2)}"

    def edit(self, table, code, answer):
        said = {"verdict": IGNORE} if answer == IGNORE else {"verdict": "accept", "concept": answer}
        table.append(dict.fromkeys(self.header, "") | {"code": f"L:{code}"} | said)

    def answers(self, out):
        mapped = {
            row["subject_id"].removeprefix("L:"): row["object_id"]
            for row in read_tsv(out / "mappings.sssom.tsv")
            if row["mapping_justification"] == "semapv:ManualMappingCuration"
        }
        return dict.fromkeys(self.judged(out), IGNORE) | mapped


class History:
    def __init__(self, task, folder, rng, monkeypatch):
        self.task, self.folder, self.rng, self.monkeypatch = task, folder, rng, monkeypatch
        self.numbers, self.release, self.said, self.editions = itertools.count(), RELEASES[0], {}, []
        self.codes, self.out = [f"{number:03}" for number in range(8)], self.new("out")
        self.run()

    def new(self, name):
        return self.folder / f"{next(self.numbers)}-{name}"

    def run(self, **given):
        """Pairs of rows share a term, so a verdict that strays to its twin shows."""
        lines = [("L", code, spelt(f"organ{int(code) // 2} illness{int(code) // 2}")) for code in self.codes]
        terms = write_tsv(self.folder / "terms.tsv", ("source", "code", "term"), *lines)
        self.task.run(terms, self.out, self.release, **given)

    def edited(self, codes, path=None):
        sheet = self.task.sheet(self.out)
        table, self.task.header = read_tsv(sheet), sheet.read_text().split("\n")[0].split("\t")
        for code in codes:
            target = self.task.target(code, self.rng)
            self.said[code] = self.rng.choice([IGNORE, *[self.now(target)] * 3])
            self.task.edit(table, code, self.said[code])
        self.rng.shuffle(table)
        return write_rows(path or self.new("edited.tsv"), table)

    def now(self, answer):
        return MERGED.get(answer, answer) if self.release == RELEASES[1] else answer

    def review(self):
        self.run(reviewed=[self.edited(self.rng.sample(self.codes, 3))])

    def edit_in_place(self):
        sheet, before = self.task.sheet(self.out), dict(self.said)
        code = self.rng.choice(self.codes)
        content = self.edited([code], sheet).read_bytes()
        if self.said != before:
            with pytest.raises(InputError, match="overwrite"):
                self.run()
            assert sheet.read_bytes() == content
        self.out = self.out if self.task.keeps_its_output else self.new("out")
        self.run(reviewed=[sheet])

    def merge_two_editors(self):
        codes = self.rng.sample(self.codes, 4)
        self.run(reviewed=self.rng.sample([self.edited(codes[:2]), self.edited(codes[2:])], 2))

    def give_an_old_file_again(self):
        self.run(reviewed=self.rng.sample([self.editions[-1], self.rng.choice(self.editions)], 2))

    def reorder_and_extend(self):
        self.codes = self.rng.sample([*self.codes, f"{len(self.codes):03}"], len(self.codes) + 1)
        self.run(reviewed=[self.editions[-1]])

    def change_the_release(self):
        previous, self.out, self.release, self.editions = self.out, self.new("out"), RELEASES[1], []
        self.said = {code: self.now(answer) for code, answer in self.said.items()}
        self.run(previous=previous)

    def kill_a_write(self):
        before, moves, last = set(self.said), itertools.count(), self.rng.randrange(4)
        edited, finish = self.edited(self.rng.sample(self.codes, 2)), storage._Draft.take_place

        def dying(draft):
            if next(moves) == last * self.task.keeps_its_output:
                raise KeyboardInterrupt
            finish(draft)

        with self.monkeypatch.context() as patch:
            patch.setattr(storage._Draft, "take_place", dying)
            with pytest.raises(KeyboardInterrupt):
                self.run(reviewed=[edited])
        assert before <= self.task.judged(self.out) <= set(self.said)
        self.run(reviewed=[edited])

    def check(self, steps):
        assert self.task.answers(self.out) == self.said, steps
        assert self.task.judged(self.out) == set(self.said), steps
        self.editions.append(shutil.copy(self.task.sheet(self.out), self.new("edition.tsv")))


STEPS = [
    History.review,
    History.edit_in_place,
    History.merge_two_editors,
    History.give_an_old_file_again,
    History.reorder_and_extend,
    History.change_the_release,
    History.kill_a_write,
]


@pytest.mark.parametrize(
    ("task", "seed"), [*((Link, seed) for seed in range(6)), (Insert, 0), (Insert, 1), (Align, 0)]
)
def test_every_verdict_stays_on_its_row(releases, task, seed, tmp_path, monkeypatch):
    rng = random.Random(seed)
    history, steps = (
        History(task(releases), tmp_path, rng, monkeypatch),
        rng.sample(STEPS * 2, 2 * len(STEPS)),
    )
    history.check([])
    for done, step in enumerate(steps, 1):
        step(history)
        history.check([own.__name__ for own in steps[:done]])
