"""What goes into `link` comes back whole, in files and in objects."""

import csv
import json
import os
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl.worksheet.table import Table

from atomlink import api
from atomlink.formats.mappings.links import LINK_COLUMNS, REVIEW_COLUMNS
from releases import command, read_tsv, validate_sssom, write_tsv

SHEET = [
    ["Code", "Diagnosis", "Note"],
    ["007", "asthma", "=1+1"],
    ["250.00", "", 'two\nlines, commas, and "quotes"'],
    ["", "", ""],
    ["007", "asthma", " -5 "],
    ["-3.5", "?asthma", "Sjögren"],
    ["9", "annual check-up", "NA"],
]
STATUSES = ["accepted", "no_match", "no_match", "accepted", "review", "no_match"]


def save(path, lines):
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for line in lines:
            book.active.append(line)
        for cell in (cell for row in book.active for cell in row):
            cell.data_type = "s"
        book.save(path)
    elif path.suffix == ".parquet":
        pq.write_table(pa.table(list(zip(*lines[1:], strict=True)), names=lines[0]), path)
    else:
        with path.open("w", newline="") as file:
            csv.writer(file, delimiter="," if path.suffix == ".csv" else "\t").writerows(lines)
    return path


def load(path):
    if path.suffix == ".xlsx":
        sheet = openpyxl.load_workbook(path).active
        assert not [cell for row in sheet for cell in row if cell.data_type == "f"]
        return [[value or "" for value in row] for row in sheet.values]
    if path.suffix == ".parquet":
        table = pq.read_table(path)
        return [table.column_names, *(list(row.values()) for row in table.to_pylist())]
    with path.open(newline="") as file:
        lines = list(csv.reader(file, delimiter="," if path.suffix == ".csv" else "\t"))
    assert not [cell for line in lines for cell in line if cell.startswith("=")]
    return [[cell.replace("'=", "=") for cell in line] for line in lines]


@pytest.mark.parametrize("given", ["csv", "tsv", "xlsx", "parquet"])
@pytest.mark.parametrize("wanted", ["csv", "tsv", "xlsx", "parquet"])
def test_every_row_and_cell_comes_back(linker, tmp_path, given, wanted):
    summary = linker.link(save(tmp_path / f"in.{given}", SHEET), out=tmp_path / f"out.{wanted}")
    lines = load(tmp_path / f"out.{wanted}")
    assert [line[:3] for line in lines] == SHEET
    assert lines[0][3:] == [*LINK_COLUMNS.names, *REVIEW_COLUMNS]
    assert [line[8] for line in lines[1:]] == STATUSES
    assert [summary[key] for key in ("rows", "accepted", "review", "no_match")] == [6, 2, 1, 3]


def test_an_output_is_linked_again_in_its_own_columns(linker, tmp_path):
    linker.link(save(tmp_path / "in.csv", SHEET), out=tmp_path / "once.csv")
    linker.link(tmp_path / "once.csv", out=tmp_path / "twice.csv")
    assert (tmp_path / "once.csv").read_text() == (tmp_path / "twice.csv").read_text()


def test_a_workbook_keeps_its_title_numbers_and_other_sheets(linker, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["term"])
    for line in (["Clinic list"], [], ["Id", "Complaint"], [7, "asthma"]):
        (book["Visits"] if "Visits" in book else book.create_sheet("Visits")).append(line)
    book["Visits"]["A4"].number_format = "000"
    book["Visits"].add_table(Table(displayName="Visits", ref="A3:B4"))
    book.save(tmp_path / "in.xlsx")
    linker.link(tmp_path / "in.xlsx", out=tmp_path / "out.xlsx", sheet="visits", column="Complaint")
    book = openpyxl.load_workbook(tmp_path / "out.xlsx")
    sheet = book["Visits"]
    assert (book.sheetnames, sheet["A1"].value, sheet["A4"].number_format) == (
        ["Sheet", "Visits"],
        "Clinic list",
        "000",
    )
    assert (sheet["H3"].value, sheet["H4"].value) == ("link_status", "accepted")
    assert (sheet.tables["Visits"].ref, sheet.tables["Visits"].column_names[-1]) == ("A3:M4", "link_record")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("id,Complaint\n1,a\n", {}, "Its columns are: id, Complaint. Name it with --column term=HEADER"),
        ("Name,Diagnosis\nAnn,a\n", {}, 'Name, Diagnosis. Choose with --column "term=Name"'),
        ("Name,Medication\nAnn,a\n", {}, "under Name, or under Medication"),
        ("id,term\n1,a\n", {"column": "term=Dx"}, "no such column. Its columns are: id, term"),
        ("id,term\n1,a\n", {"column": "trem=id"}, "the roles here are term"),
        ("id,term\n1,a, b\n", {}, "line 2: 3 fields"),
        ("term\na\n", {"sheet": "One"}, "is no workbook"),
        ("term\na\n", {"encoding": "klingon"}, "no encoding klingon"),
        ("term\na\n", {"precision": 98}, "--precision is 98"),
        ("", {}, "is empty"),
    ],
)
def test_bad_input_is_refused_and_nothing_written(linker, tmp_path, text, options, message):
    (tmp_path / "in.csv").write_text(text)
    with pytest.raises(api.InputError, match=message):
        linker.link(tmp_path / "in.csv", out=tmp_path / "out.csv", **options)
    assert os.listdir(tmp_path) == ["in.csv"]


def test_no_input_is_overwritten(on_sample, tmp_path):
    terms, examples = save(tmp_path / "in.csv", SHEET), write_tsv(tmp_path / "e.tsv", ("term", "code"))
    (tmp_path / "alias.csv").symlink_to(terms)
    for files in (
        {"out": terms},
        {"out": tmp_path / "alias.csv"},
        {"out": tmp_path / "a.csv", "sssom": examples},
    ):
        with pytest.raises(api.InputError, match="never overwritten"):
            api.link(terms, examples=examples, **files, **on_sample)
    with pytest.raises(api.InputError, match=r"must end in \.csv"):
        api.link(terms, out=tmp_path / "out.doc", **on_sample)


def test_exports_hold_each_decided_term_once(linker, tmp_path):
    files = {"sssom": tmp_path / "links.sssom.tsv", "omop": tmp_path / "map.tsv"}
    linker.link(save(tmp_path / "in.csv", SHEET), out=tmp_path / "out.csv", to="MSH", **files)
    validate_sssom(files["sssom"])
    mappings = [line.split("\t") for line in files["sssom"].read_text().splitlines() if line[0] != "#"]
    assert [(row[0], row[4]) for row in mappings[1:]] == [
        ("LOCAL:007", "MSH:D001249"),
        ("LOCAL:9", "sssom:NoTermFound"),
    ]
    assert [list(row.values()) for row in read_tsv(files["omop"])] == [
        ["007", "0", "LOCAL", "asthma", "0", "MeSH", "1970-01-01", "2099-12-31", "", "D001249"]
    ]


def test_each_kind_of_table_comes_back_as_that_kind(linker, spark):
    frame = pd.DataFrame({"Dx. text": ["asthma", None, "astma"], "n": [1, 2, 3]}, index=[9, 9, 4])
    expected = [row["link_concept"] for row in linker.link(term for term in frame["Dx. text"])]
    assert expected[0] == expected[2] != expected[1]
    linked = linker.link(frame, column="Dx. text")
    assert (list(linked["link_concept"]), list(linked.index), frame.shape) == (expected, [9, 9, 4], (3, 2))
    table = linker.link(pa.Table.from_pandas(frame), column={"term": "Dx. text"})
    assert (table["link_concept"].to_pylist(), table["n"].type) == (expected, pa.int64())
    spread = linker.link(spark.createDataFrame(frame).repartition(2), column="Dx. text")
    assert spread.columns == [*frame.columns, *LINK_COLUMNS.names]
    assert spread._jdf.queryExecution().executedPlan().toString().count("ArrowEvalPython") == 1
    assert [row.link_concept for row in spread.orderBy("n").collect()] == expected


def test_embed_gives_unit_vectors_in_which_synonyms_are_near(sample, tmp_path):
    on_sample = {"lake": sample[0]}
    terms = ["kidney failure", "renal failure", "asthma", "-"]
    api.embed(write_tsv(tmp_path / "in.tsv", ["term"], *zip(terms)), out=tmp_path / "v.parquet", **on_sample)
    stored, vectors = pq.read_table(tmp_path / "v.parquet").to_pydict(), api.embed(terms, **on_sample)
    assert stored["term"] == terms
    assert np.allclose(stored["vector"], vectors)
    assert np.allclose(api.embed(terms, model_dir=sample[1], lake=tmp_path / "none"), vectors)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx([1, 1, 1, 0], abs=1e-5)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.3


def test_score_takes_a_list_and_adds_a_verdict(sample, capfd):
    scored = api.score(sample[1], [("kidney failure", "renal failure"), ("asthma", "gout")], verdict=True)
    assert [row[3] for row in scored] == [True, False]
    assert "from a score of 0.5" in capfd.readouterr().err


@pytest.mark.usefixtures("linker")
def test_lookup_starts_without_the_heavy_libraries(on_sample):
    arguments = command(
        "lookup", "astma", "--json", "--vocabulary", on_sample["vocabulary"], settings=on_sample["settings"]
    )
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *arguments[1:]], capture_output=True, text=True
    )
    assert json.loads(done.stdout)["terms"][0]["candidates"][0]["name"].lower() == "asthma"
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert not loaded & {"tensorflow", "pyspark", "sklearn", "xgboost", "faiss"}
