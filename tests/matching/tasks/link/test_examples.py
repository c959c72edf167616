import pytest

from atomlink import api
from releases import read_tsv, write_tsv

ASTHMA, DIABETES, CYSTIC_FIBROSIS = "D001249", "D003920", "D003550"


def test_examples_win_for_their_terms_and_help_with_others(on_sample):
    examples = [
        ("wheezy chest", ASTHMA),
        ("sugar sickness", f"MSH:{DIABETES}"),
        ("asthma", CYSTIC_FIBROSIS),
        *[("puffs", ASTHMA)] * 2,
        ("puffs", DIABETES),
    ]
    terms = [
        "Wheezy  Chest",
        "ASTHMA",
        "puffs",
        "sugar sicknes",
        "chest, wheezy",
        "cystic fibrosis",
        "12 May",
    ]
    found = api.link(terms, examples=examples, to="MSH", **on_sample)
    codes = [ASTHMA, CYSTIC_FIBROSIS, ASTHMA, DIABETES, ASTHMA, CYSTIC_FIBROSIS, None]
    assert [row["link_code"] for row in found] == codes
    assert [row["link_status"] for row in found[:3]] == ["accepted", "accepted", "review"]
    assert "examples disagree" in found[2]["link_reason"]


def test_a_reviewed_output_gives_its_accepted_and_corrected_rows(on_sample, tmp_path):
    terms = ["CF", "?asthma", "TEN", "sugar sickness", "MS", "asthma"]
    sheet = write_tsv(tmp_path / "in.tsv", ("code", "Diagnosis"), *enumerate(terms))
    api.link(sheet, out=tmp_path / "first.tsv", to="MSH", **on_sample)
    first = read_tsv(tmp_path / "first.tsv")
    first[0]["link_status"], first[5]["link_status"] = "Accepted", "rejected"
    first[2]["link_code"], first[3]["link_code"] = ASTHMA, DIABETES
    first[4]["link_concept"], first[1]["link_name"], first[2]["link_status"] = (
        first[0]["link_concept"],
        "",
        "rejected",
    )
    reviewed = write_tsv(tmp_path / "reviewed.tsv", first[0], *(row.values() for row in first))
    api.link(sheet, out=tmp_path / "second.tsv", to="MSH", examples=reviewed, **on_sample)
    taught = {
        row["Diagnosis"]: row["link_code"]
        for row in read_tsv(tmp_path / "second.tsv")
        if row["link_reason"] == "same as an example"
    }
    assert taught == {"CF": CYSTIC_FIBROSIS, "TEN": ASTHMA, "sugar sickness": DIABETES, "MS": CYSTIC_FIBROSIS}


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (
            [("term", "code"), ("a", ASTHMA), ("b", "X99")],
            r"line 3: the release has no code or concept 'X99'",
        ),
        ([("term", "note"), ("a", ASTHMA)], "needs the columns term and code"),
        (
            [("term", "link_code", "link_status"), ("a", ASTHMA, "perhaps")],
            "line 2: link_status is 'perhaps'",
        ),
    ],
)
def test_bad_examples_are_refused(on_sample, tmp_path, lines, message):
    with pytest.raises(api.InputError, match=message):
        api.link(["asthma"], examples=write_tsv(tmp_path / "examples.tsv", *lines), **on_sample)
