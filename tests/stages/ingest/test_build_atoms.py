import gzip

import pytest
from deltalake import DeltaTable

from atomlink import api
from atomlink.report.terminal.summaries import describe_stage
from releases import atom, link, rows, write_release

ATOMS = [
    atom("A1", "C1", '"floppy', code="007"),
    atom("A2", "C2", "NA"),
    atom("A3", "C3", "null", tty="SY"),
    atom("A4", "C3", "zorbamycin\u00a0", "T", "007", scui=""),
    atom("A5", "C4", "(*)", "T", "NOCODE", scui=""),
    atom("A6", "C5", "?!", "T", "NOCODE", scui=""),
    atom("A7", "C2", "old name", code="A2", suppress="O"),
    atom("A8", "C1", "mou", language="FRE"),
    atom("A9", "C1", "floppy", "NCI_FDA"),
    atom("R", "C0", "root", "SRC"),
    # A MeSH descriptor holds two concepts.
    atom("M1", "C6", "parent", "MSH", "D1", scui="M1", sdui="D1"),
    atom("M2", "C7", "child", "MSH", "D2", scui="M2", sdui="D2"),
    atom("M3", "C8", "narrower child", "MSH", "D2", scui="M3", sdui="D2"),
    "C9|ENG|too short|",
]
LINKS = [
    link("A1", "A2"),
    link("A2", "A1", "CHD"),
    link("A2", "A1"),
    link("A1", "A1"),
    link("A3", "A7", "RB"),
    link("A3", "A1", "RB", rela="has_tradename"),
    link("A3", "A1", suppress="O"),
    link("", "", stype="CUI"),
    link("A3", "A4"),
    link("A3", "A8"),
    link("A3", "A404"),
    link("M2", "M1", source="MSH", stype="SDUI"),
    link("M1", "R", source="MSH"),
]


@pytest.fixture(scope="module")
def ingested(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ingest")
    release = write_release(folder / "2019AA", ATOMS, LINKS)
    return folder / "lake", api.ingest(release, lake=folder / "lake", settings={"ingest.bad_rows": "skip"})


def test_names_and_codes_stay_as_they_are(ingested):
    atoms = {row["aui"]: row for row in rows(ingested[0], "2019AA", "atoms")}
    assert [atoms[f"A{n}"]["text"] for n in range(1, 7)] == [
        '"floppy',
        "NA",
        "null",
        "zorbamycin\u00a0",
        "(*)",
        "?!",
    ]
    assert (atoms["A1"]["code"], atoms["A4"]["tokens"], atoms["A5"]["tokens"]) == ("007", ["zorbamycin"], [])
    assert (atoms["A2"]["preferred"], atoms["A3"]["preferred"]) == (True, False)
    assert sorted(row["atom_id"] for row in atoms.values()) == list(range(9))


def test_no_false_source_concept(ingested):
    assert len({row["source_concept"] for row in rows(ingested[0], "2019AA", "atoms")}) == 9


def test_edges_are_each_sources_own_hierarchy(ingested):
    edges = sorted((row["child"], row["parent"]) for row in rows(ingested[0], "2019AA", "edges"))
    assert edges == [
        ("MSH|M2", "MSH|M1"),
        ("MSH|M3", "MSH|M1"),
        ("S|007", "S|A2"),
        ("S|A2", "S|007"),
        ("S|A3", "S|A2"),
    ]
    assert rows(ingested[0], "2019AA", "tops") == [{"source": "MSH", "source_concept": "MSH|M1"}]


def test_every_dropped_row_is_counted_by_reason(ingested):
    counted = ingested[1]["rows"]
    assert counted["MRCONSO"] == {
        "read": 14,
        "dropped": {"excluded_source": 2, "language": 1, "malformed": 1, "suppressed": 1},
    }
    reasons = """between_concepts dropped_atom not_hierarchical other_source self_link suppressed
        top_of_hierarchy unknown_atom"""
    assert counted["MRREL"] == {"read": 13, "dropped": dict.fromkeys(reasons.split(), 1)}


def test_skipped_rows_are_kept(ingested):
    (reject,) = rows(ingested[0], "2019AA", "rejects")
    assert (reject["line"], reject["row"], reject["problem"]) == (
        14,
        "C9|ENG|too short|",
        "3 fields, expected 18",
    )


def test_yips_counts_stand_beside_ours_on_2019aa(ingested):
    described = describe_stage(ingested[1])
    assert "atoms: 9 here, 9,533,853 in Yip" in described
    assert "concepts: 8 here, 3,793,516 in Yip" in described
    assert "positives: 1 here, 15,647,133 in Yip" in describe_stage(
        api.pairs(lake=ingested[0], config="paper")
    )


def test_mrhier_stands_in_for_mrrel_and_sources_can_be_listed(spark, tmp_path):
    release = write_release(tmp_path / "r", ATOMS[:4])
    (release / "META/MRHIER.RRF").write_text("C1|A1|1|A2|S||A3.A2|||\nC1|A1|2|A2|S||A2|||\n")
    summary = api.ingest(release, lake=tmp_path, release="out", settings={"ingest.sources": "S,X"})
    assert rows(tmp_path, "out", "edges") == [{"source": "S", "child": "S|007", "parent": "S|A2"}]
    assert summary["rows"]["MRCONSO"]["dropped"] == {"unlisted_source": 1}
    assert summary["notes"] == ["ingest.sources lists X, of which no atom was kept."]


GOOD = f"{ATOMS[0]}\n{ATOMS[1]}\n".encode()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"MRCONSO.RRF": GOOD + b"C1|ENG|\n"}, "MRCONSO.RRF, line 3: 2 fields, expected 18"),
        ({"MRCONSO.RRF": GOOD, "MRREL.RRF": b"C1|\n"}, "MRREL.RRF, line 1: 1 fields, expected 16"),
        ({"MRCONSO.RRF.gz": gzip.compress(GOOD)[:-10]}, "MRCONSO.RRF.gz cannot be read"),
        (
            {"MRCONSO.RRF.aa": GOOD, "MRFILES.RRF": b"MRCONSO.RRF|||18|3|9|\n"},
            "MRCONSO.RRF.aa: 2 rows.*declares 3",
        ),
        ({"MRCONSO.RRF": GOOD, "MRFILES.RRF": b"MRREL.RRF|||16|3|9|\n"}, "MRREL.RRF is missing"),
        (
            {"MRCONSO.RRF": GOOD.replace(b"ENG", b"FRE")},
            "no atoms are left after filtering .dropped: language 2",
        ),
        ({"MRCONSO.RRF": GOOD * 2}, "2 rows have the AUI A1"),
        ({"MRCONSO.RRF": b""}, "has no rows"),
    ],
)
def test_bad_input_leaves_the_tables_as_they_were(ingested, tmp_path, files, message):
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(api.InputError, match=message):
        api.ingest(tmp_path, lake=ingested[0], release="2019AA")
    assert [DeltaTable(str(ingested[0] / "2019AA" / table)).version() for table in ("atoms", "edges")] == [
        0,
        0,
    ]
