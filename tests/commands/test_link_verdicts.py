"""What reviewers say of a map, and what `link` makes of it."""

import csv
import json
import os
import re

import pytest
from fhir.resources.R4B.conceptmap import ConceptMap

from atomlink import api
from atomlink.errors import InputError
from releases import read_tsv, validate_sssom, write_rows, write_tsv

ASTHMA, DIABETES, PLAGUE = "D001249", "D003920", "D010930"
TERMS = {
    "1": "asthma",
    "2": "astma",
    "3": "plague",
    "4": "John Smith DOB 1950",
    "5": "astma",
    "6": "Straße µ",
}
MANUAL = "semapv:ManualMappingCuration"


@pytest.fixture
def link(linker, tmp_path):
    def run(name="map.tsv", terms=TERMS, **options):
        sheet = write_tsv(tmp_path / "terms.tsv", ("code", "term"), *terms.items())
        run.summary = linker.link(sheet, out=tmp_path / name, **{"to": "MSH"} | options)
        return {row["code"]: row for row in read_tsv(tmp_path / name)}

    return run


@pytest.fixture
def edit(tmp_path):
    def run(changes, name="edited.tsv", of="map.tsv"):
        return write_rows(
            tmp_path / name, [row | changes.get(row["code"], {}) for row in read_tsv(tmp_path / of)]
        )

    return run


def answer(row):
    return row["link_code"], row["link_status"]


def test_an_unedited_output_holds_no_verdict(link, edit, tmp_path, capfd):
    before = link(sssom=tmp_path / "own.tsv")
    assert link(reviewed=[edit({}), tmp_path / "own.tsv"], sssom=tmp_path / "again.tsv") == before
    assert "holds no verdict" in capfd.readouterr().err
    assert MANUAL not in (tmp_path / "again.tsv").read_text()


def test_a_verdict_binds_its_own_row_and_the_code_that_was_shown(link, edit):
    before = link(best_guess=True)
    after = link(best_guess=True, reviewed=edit({"2": {"link_code": DIABETES}, "3": {"link_status": "ok"}}))
    assert answer(after.pop("2")) == (DIABETES, "accepted")
    assert answer(after.pop("3")) == (before["3"]["link_code"], "accepted")
    assert after == {code: before[code] for code in after}


def test_a_code_may_be_typed_as_the_concept(link, edit):
    link()
    assert answer(link(reviewed=edit({"6": {"link_concept": PLAGUE}}))["6"]) == (PLAGUE, "accepted")


def test_what_was_rejected_is_not_offered_again(link, edit):
    link()
    row = link(reviewed=edit({"2": {"link_status": "rejected"}}), top=3)["2"]
    assert (row["link_rejected"], row["link_status"] != "accepted") == (f"MSH:{ASTHMA}", True)
    assert ASTHMA not in (row["link_code"], row["link_code_2"], row["link_code_3"])


def test_editors_who_disagree_are_both_named(link, edit):
    link()
    files = [
        edit({"6": {"link_code": code, "link_reviewer": name}}, f"{name}.tsv")
        for name, code in (("first", ASTHMA), ("second", PLAGUE))
    ]
    row = link(reviewed=files)["6"]
    assert row["link_status"] == "review"
    assert all(part in row["link_reason"] for part in ("first", "second", ASTHMA, PLAGUE))
    settled = edit({"6": {"link_code": DIABETES}})
    assert answer(link(reviewed=[settled, *files])["6"]) == (DIABETES, "accepted")


def test_a_verdict_replaces_only_what_its_author_saw(link, edit):
    link()
    theirs = edit({"2": {"link_code": PLAGUE}}, "theirs.tsv")
    link(reviewed=edit({"2": {"link_status": "rejected"}}))
    assert "disagree" in link(reviewed=[edit({"2": {"link_code": DIABETES}}), theirs])["2"]["link_reason"]


def test_an_edit_is_not_credited_to_the_earlier_reviewer(link, edit):
    link()
    link(reviewed=edit({"6": {"link_code": ASTHMA, "link_reviewer": "first"}}))
    files = [edit({"6": {"link_code": code}}, f"{code}.tsv") for code in (PLAGUE, DIABETES)]
    os.utime(files[0], (0, 0))
    reason = link(reviewed=files)["6"]["link_reason"]
    assert ("disagree" in reason, "first" in reason) == (True, False)


def test_a_file_may_be_corrected_and_given_again(link, edit):
    link()
    for code in (PLAGUE, DIABETES):
        assert link("next.tsv", reviewed=edit({"6": {"link_code": code}}))["6"]["link_code"] == code


def test_a_flagged_row_keeps_its_code(link, edit):
    link()
    link(reviewed=edit({"6": {"link_code": DIABETES}}))
    assert answer(link(reviewed=edit({"6": {"link_status": "review"}}))["6"]) == (DIABETES, "review")
    assert answer(link(reviewed=edit({"6": {"link_status": "ok"}}))["6"]) == (DIABETES, "accepted")


def test_what_could_misplace_or_invent_a_verdict_is_refused(link, edit, tmp_path):
    rows = link()
    with pytest.raises(InputError, match="line 4: the record is that of another row"):
        link(reviewed=edit({"3": {"link_record": rows["1"]["link_record"]}}))
    with pytest.raises(InputError, match="no code or concept 'D03920'"):
        link(previous=edit({"3": {"link_code": "D03920"}}))
    trimmed = [{name: row[name] for name in ("code", "link_code", "link_status")} for row in rows.values()]
    with pytest.raises(InputError, match="no column link_record"):
        link(reviewed=write_rows(tmp_path / "trimmed.tsv", trimmed))
    with pytest.raises(InputError, match="may hold verdicts"):
        link("next.tsv", omop=edit({"3": {"link_status": "ok"}}))


def test_a_comment_is_kept_and_decides_nothing(link, edit):
    before = link()
    for comment in ("ask the ward", "=asked"):
        row = link(reviewed=edit({"6": {"link_comment": comment}}))["6"]
        assert (row["link_comment"].lstrip("'"), answer(row)) == (comment, answer(before["6"]))
        assert link.summary["reviewed"] == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"link_record": "r1|x"}, "line 3: the record is damaged"),
        ({"link_status": "perhaps"}, "line 3: link_status is 'perhaps'"),
        ({"link_code": "D0"}, "line 3: .*D0"),
    ],
)
def test_a_damaged_verdict_is_named_and_nothing_is_written(link, edit, tmp_path, change, message):
    link()
    with pytest.raises(InputError, match=message):
        link("next.tsv", reviewed=edit({"2": change}), sssom=tmp_path / "next.sssom.tsv")
    assert not list(tmp_path.glob("next*"))


def test_verdicts_on_another_list_are_refused(link, edit, tmp_path):
    link()
    with pytest.raises(InputError, match=r"line 3: .*another list"):
        link("next.tsv", {"9": "astma"}, reviewed=edit({"2": {"link_status": "ok"}}))
    assert not (tmp_path / "next.tsv").exists()


def test_an_earlier_map_carries_over_and_each_kind_is_counted(link, edit):
    link()
    earlier = edit({code: {"link_code": DIABETES} for code in "236"})
    rows = link("next.tsv", {"7": "gout", "6": TERMS["6"], "3": "plaque", "1": "asthma"}, previous=earlier)
    assert answer(rows["6"]) == (DIABETES, "accepted")
    assert (rows["3"]["link_status"], "“plague”" in rows["3"]["link_reason"]) == ("review", True)
    counts = {kind: count for kind, count in link.summary["previous"].items() if count}
    assert counts == {"kept": 2, "renamed": 1, "new": 1, "dropped": 3}


def test_occurrences_several_term_columns_and_a_reference(linker, tmp_path):
    lines = ("code", "a", "b", "n"), (1, "diabetes", "mellitus", 9), (2, "see", "the notes", 1)
    summary = linker.link(
        write_tsv(tmp_path / "in.tsv", *lines),
        out=tmp_path / "out.tsv",
        column={"term": ["a", "b"], "count": "n"},
        reference=write_tsv(tmp_path / "gold.tsv", ("code", "concept"), (1, DIABETES), (2, ASTHMA)),
    )
    assert (summary["mapped_rows"], summary["mapped_occurrences"]) == (0.5, 0.9)
    assert summary["reference"]["accuracy"] == 0.5


def test_the_exports_hold_what_is_decided_and_by_whom(link, edit, tmp_path):
    link()
    changes = {
        "2": {"link_status": "rejected"},
        "3": {"link_code": DIABETES, "link_reviewer": "an editor"},
        "5": {"link_status": "ignored"},
        "6": {"link_status": "new"},
    }
    link(reviewed=edit(changes), sssom=tmp_path / "s.tsv", conceptmap=tmp_path / "map.json")
    validate_sssom(tmp_path / "s.tsv")
    said = {
        (
            row["subject_id"],
            row["predicate_modifier"],
            row["object_id"],
            row["mapping_justification"] == MANUAL,
        )
        for row in read_tsv(tmp_path / "s.tsv")
    }
    assert said == {
        ("LOCAL:1", "", f"MSH:{ASTHMA}", False),
        ("LOCAL:2", "Not", f"MSH:{ASTHMA}", True),
        ("LOCAL:3", "", f"MSH:{DIABETES}", True),
        ("LOCAL:4", "", "sssom:NoTermFound", False),
        ("LOCAL:6", "", "sssom:NoTermFound", True),
    }
    shared = (tmp_path / "s.tsv").read_text(), (tmp_path / "map.json").read_text()
    assert all("an editor" in text and "Smith" not in text for text in shared)
    resource = ConceptMap.model_validate(json.loads(shared[1]))
    assert {
        (element.code, target.code, target.equivalence)
        for group in resource.group
        for element in group.element
        for target in element.target
    } == {("1", ASTHMA, "equivalent"), ("3", DIABETES, "equivalent"), ("6", None, "unmatched")}
    again = link("again.tsv", reviewed=tmp_path / "s.tsv")
    assert (answer(again["3"]), again["2"]["link_rejected"]) == ((DIABETES, "accepted"), f"MSH:{ASTHMA}")


def test_a_code_whose_terms_disagree_has_one_answer_or_none(linker, tmp_path):
    lines = (1, "asthma"), (1, "annual check-up"), (2, "asthma"), (2, "diabetes mellitus")
    sheet = write_tsv(tmp_path / "in.tsv", ("code", "term"), *lines)
    linker.link(sheet, out=tmp_path / "out.tsv", to="MSH", sssom=tmp_path / "s.tsv")
    assert [(row["subject_id"], row["object_id"]) for row in read_tsv(tmp_path / "s.tsv")] == [
        ("LOCAL:1", f"MSH:{ASTHMA}")
    ]


USAGI = """\
sourceCode,sourceName,sourceFrequency,sourceAutoAssignedConceptIds,ADD_INFO:ward,matchScore,mappingStatus,\
equivalence,statusSetBy,statusSetOn,conceptId,conceptName,domainId,mappingType,comment,createdBy,createdOn,\
assignedReviewer
007,asthma,5,,east,0.41,APPROVED,WIDER,an editor,1700000000123,99,Lungs,Condition,MAPS_TO,"a, b",<auto>,1,
008,asthma,1,,=west,0.00,UNCHECKED,UNREVIEWED,,0,0,Unmapped,,MAPS_TO,,<auto>,2,someone
009,asthma,2,,,0.90,FLAGGED,UNREVIEWED,an editor,1700000000456,98,Wheeze,Condition,MAPS_TO,,<auto>,3,
010,see notes,2,,,0.30,UNCHECKED,UNREVIEWED,,0,97,Notes,Observation,MAPS_TO,,<auto>,4,
"""


@pytest.fixture
def athena(tmp_path):
    (athena := tmp_path / "athena").mkdir()
    write_tsv(
        athena / "CONCEPT.csv",
        ("concept_id", "concept_name", "domain_id", "vocabulary_id", "standard_concept", "concept_code"),
        (1, "Asthma", "Condition", "MeSH", "", ASTHMA),
        (2, "Asthma", "Condition", "SNOMED", "S", "22"),
        (99, "Lung disease", "Condition", "SNOMED", "S", "33"),
    )
    write_tsv(
        athena / "CONCEPT_RELATIONSHIP.csv",
        ("concept_id_1", "concept_id_2", "relationship_id", "invalid_reason"),
        (1, 2, "Maps to", ""),
    )
    return athena


def test_usagis_export_is_no_second_opinion_until_it_is_edited(link, edit, athena, tmp_path):
    link()
    options, reviewed = (
        {"athena": athena, "usagi": tmp_path / "usagi.csv"},
        edit({"6": {"link_code": ASTHMA}}),
    )
    link(reviewed=reviewed, **options)
    assert answer(link("next.tsv", reviewed=[options["usagi"], reviewed])["6"]) == (ASTHMA, "accepted")
    options["usagi"].write_text(re.sub(r",\d{13},2,", ",9000000000000,99,", options["usagi"].read_text()))
    with pytest.raises(InputError, match="holds verdicts"):
        link(reviewed=reviewed, **options)


def test_a_map_of_usagis_terms_can_be_edited(linker, tmp_path):
    (tmp_path / "in.csv").write_text(USAGI)
    linker.link(tmp_path / "in.csv", out=tmp_path / "map.tsv", to="MSH")
    rows = read_tsv(tmp_path / "map.tsv")
    rows[1]["link_code"] = PLAGUE
    linker.link(write_rows(tmp_path / "map.tsv", rows), out=tmp_path / "next.tsv", to="MSH")
    assert [row["link_code"] for row in read_tsv(tmp_path / "next.tsv")[:2]] == ["99", PLAGUE]


def test_usagis_file_comes_back_with_only_what_atomlink_decided(linker, athena, tmp_path):
    (tmp_path / "in.csv").write_text(USAGI)
    files = {"out": tmp_path / "out.tsv", "usagi": tmp_path / "usagi.csv", "omop": tmp_path / "omop.tsv"}
    linker.link(tmp_path / "in.csv", to="MSH", athena=athena, **files)
    before, after = (list(csv.DictReader(text.splitlines())) for text in (USAGI, files["usagi"].read_text()))
    changed = [
        {name for name in old if old[name] != new[name]} for old, new in zip(before, after, strict=True)
    ]
    assert changed == [
        set(),
        {"matchScore", "conceptId", "conceptName", "domainId", "createdBy"},
        set(),
        set(),
    ]
    assert [(row["source_code"], row["target_concept_id"]) for row in read_tsv(files["omop"])] == [
        ("007", "99"),
        ("008", "2"),
    ]
    with pytest.raises(InputError, match="never overwritten"):
        linker.link(tmp_path / "in.csv", athena=athena, **files | {"out": athena / "CONCEPT.csv"})


def test_an_edited_sssom_is_not_overwritten(link, tmp_path):
    link(sssom=(path := tmp_path / "s.tsv"))
    link(sssom=path)
    path.write_text(path.read_text().replace(ASTHMA, PLAGUE))
    with pytest.raises(InputError, match="was edited"):
        link(sssom=path)


def test_an_output_keeps_its_permissions_and_its_link(link, tmp_path):
    link("real.tsv")
    (tmp_path / "real.tsv").chmod(0o600)
    (tmp_path / "map.tsv").symlink_to("real.tsv")
    link(terms={"1": "gout"})
    assert (tmp_path / "map.tsv").is_symlink()
    assert ((tmp_path / "real.tsv").stat().st_mode & 0o777, len(read_tsv(tmp_path / "real.tsv"))) == (
        0o600,
        1,
    )


def test_every_file_of_examples_counts_until_clean(on_sample, tmp_path):
    lake = tmp_path / "lake"
    place = {"lake": lake, "settings": {"workers.cache_dir": lake / "cache"}}
    options = on_sample | place
    files = [
        write_tsv(
            tmp_path / "a.tsv",
            ("term", "code", "status"),
            ("zqx", ASTHMA, "ok"),
            ("gout", PLAGUE, "rejected"),
        ),
        write_tsv(tmp_path / "b.tsv", ("code", "term", "target_code"), (ASTHMA, "private words", DIABETES)),
    ]
    page = tmp_path / "page.html"
    rows = api.link(["zqx", "private words", "gout"], examples=files, to="MSH", **options)
    assert [row["link_code"] for row in rows[:2]] == [ASTHMA, DIABETES]
    assert rows[2]["link_code"] != PLAGUE
    api.link(["zqx"], examples=files, page=page, **options)
    assert "private words" not in page.read_text()

    def is_cached():
        return any(
            b"private words" in file.read_bytes() for file in lake.glob("cache/**/*") if file.is_file()
        )

    assert is_cached()
    api.clean(**place)
    assert not is_cached()
