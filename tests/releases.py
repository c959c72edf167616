"""Small synthetic releases, and ways to look into a lake."""

import csv
import random
import re
import string
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
from deltalake import DeltaTable

import atomlink
from atomlink.datasets.model_inputs import inputs_of
from atomlink.lake.manifest import Manifest, Recipe
from atomlink.lake.release import Release, Snapshot
from atomlink.models.subword.name_encoder import SubwordEncoder
from atomlink.models.subword.words import RARITIES, Shape, rarities_of
from atomlink.storage import Location

SAMPLE = Path(atomlink.__file__).with_name("sample")


def atom(
    aui, cui, text, source="S", code=None, *, scui=None, sdui="", tty="PT", language="ENG", suppress="N"
):
    code = aui if code is None else code
    scui = code if scui is None else scui
    return f"{cui}|{language}|P|L1|PF|S1|Y|{aui}||{scui}|{sdui}|{source}|{tty}|{code}|{text}|0|{suppress}||"


def link(first, second, rel="PAR", source="S", *, stype="SCUI", rela="", suppress="N"):
    return f"C|{first}|{stype}|{rel}|C|{second}|{stype}|{rela}|||{source}|{source}|||{suppress}||"


def write_release(folder, atoms, links=()):
    (folder / "META").mkdir(parents=True, exist_ok=True)
    for table, rows in (("MRCONSO", atoms), ("MRREL", links)):
        if rows:
            (folder / "META" / f"{table}.RRF").write_text("".join(f"{row}\n" for row in rows), "utf-8")
    return folder


def invented_diseases(concepts=400):
    """Three sources name each concept by an organ and a condition, each in its own words."""
    rng = random.Random(0)
    organs = [(f"organ{i}", f"viscus{i}") for i in range(25)]
    conditions = [(f"illness{i}", f"malady{i}") for i in range(20)]
    atoms, links = [], []
    for source in "ABC":
        atoms += [
            atom(f"{source}o{i}", f"O{i}", f"{names[0]} disorder", source) for i, names in enumerate(organs)
        ]
    for number, cell in enumerate(rng.sample(range(500), concepts)):
        organ, condition = divmod(cell, 20)
        for source in rng.sample("ABC", rng.randint(1, 3)):
            code = f"{source}{number}"
            for name in range(rng.randint(1, 2)):
                words = [rng.choice(organs[organ]), rng.choice(conditions[condition])]
                text = " of the ".join(words[::-1]) if rng.random() < 0.3 else " ".join(words)
                atoms.append(
                    atom(f"{code}-{name}", f"C{number}", text, source, code, tty="SY" if name else "PT")
                )
            links.append(link(f"{code}-0", f"{source}o{organ}", source=source))
    return atoms, links


def spelt(text):
    """With a word of letters for each organ and condition. The matcher would see through their numbers."""
    return re.sub(
        r"(organ|viscus|illness|malady)\d+",
        lambda word: "".join(random.Random(word[0]).choices("bcdfghklmnprtz", k=7)),
        text,
    )


def rows(lake, release, table):
    """A table's current rows, as any Delta reader sees them."""
    return DeltaTable(str(Path(lake, release, table))).to_pyarrow_table().to_pylist()


def release_in(lake, name="small"):
    return Release(Location.of(Path(lake, name)))


def vectors_for(model, words):
    return inputs_of(model.card.kind).vectors(model, words)


def untrained_encoder(names):
    shape = Shape(256, 8)
    return SubwordEncoder.untrained(shape, {RARITIES: rarities_of(names, shape)}, 30)


def loose_snapshot(folder, table, parts, row_group_size=None):
    """A snapshot of Parquet files that belong to no Delta table, one file for each part."""
    folder.mkdir(exist_ok=True)
    files = [folder / f"part-{index:03}.parquet" for index in range(len(parts))]
    for file, part in zip(files, parts, strict=True):
        pq.write_table(part, file, row_group_size=row_group_size)
    recipe = Recipe(stage=table.stage, inputs={}, settings={})
    manifest = Manifest(recipe=recipe, counts={table.name: sum(map(len, parts))})
    return Snapshot(table, Location.of(folder), 0, tuple(map(Location.of, files)), manifest)


def command(*arguments, settings=None):
    assignments = [part for key, value in (settings or {}).items() for part in ("--set", f"{key}={value}")]
    return [sys.executable, "-m", "atomlink", *map(str, arguments), *assignments]


def run_command(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, encoding="utf-8", timeout=300, **options)


def mistyped(text, rng):
    """With one letter left out, put in, replaced, or swapped with the next."""
    at = rng.choice([at for at, letter in enumerate(text) if letter.isalpha()] or [0])
    before, here, after, letter = (
        text[:at],
        text[at : at + 1],
        text[at + 1 :],
        rng.choice(string.ascii_lowercase),
    )
    return before + rng.choice([after, letter + here + after, letter + after, after[:1] + here + after[1:]])


def read_tsv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader((line for line in file if not line.startswith("#")), delimiter="\t"))


def write_tsv(path, *lines):
    path.write_text("".join("\t".join(map(str, line)) + "\n" for line in lines), "utf-8")
    return path


def write_rows(path, table):
    """The reverse of `read_tsv`."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, table[0], delimiter="\t")
        writer.writeheader()
        writer.writerows(table)
    return path


def invented_pairs(path, count, seed=0):
    """A file of synonyms, which swap a word for its twin, and of other pairs, which swap it for any other."""
    rng = random.Random(seed)
    twins = [
        ("kidney", "renal"),
        ("liver", "hepatic"),
        ("heart", "cardiac"),
        ("lung", "pulmonary"),
        ("skin", "cutaneous"),
    ]
    lines = []
    for row in range(count):
        (ours, twin), (_, other) = rng.sample(twins, 2)
        rest = "".join(rng.choices("bcdfghlmnprst", k=5))
        lines.append((f"{ours} {rest}", f"{twin if row % 2 else other} {rest}", row % 2))
    return write_tsv(path, *lines)


def validate_sssom(path):
    from sssom.constants import DEFAULT_VALIDATION_TYPES
    from sssom.parsers import parse_sssom_table
    from sssom.validators import validate

    parsed = parse_sssom_table(path)
    validate(parsed, DEFAULT_VALIDATION_TYPES, fail_on_error=True)
    # The parser drops what it finds malformed, and only logs that.
    assert len(parsed.df) == len(read_tsv(path))
    return parsed.df
