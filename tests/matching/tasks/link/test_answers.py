"""What `link` answers, mostly on the built-in sample."""

import random
import re
from collections import defaultdict

import pytest

from atomlink import api
from meanings import APART, LOOK_ALIKES, OTHER_SPELLINGS, SAME_KEY
from releases import mistyped, write_tsv


@pytest.fixture(scope="module")
def names(sample_atoms):
    concepts = defaultdict(set)
    for atom in sample_atoms:
        concepts[atom["text"].lower()].add(atom["cui"])
    return dict(sorted(concepts.items()))


@pytest.fixture(scope="module")
def pairs_linker(tmp_path_factory, in_cache):
    """Of one terms table, whose codes are the second names of the pairs."""
    twins = ("lorazepam 0.5", "chronic anemia", "20 mg")  # They would be true matches of other pairs.
    pairs = [
        pair for pair in APART + LOOK_ALIKES + SAME_KEY + OTHER_SPELLINGS if not pair[1].startswith(twins)
    ]
    pairs.append(("left knee osteoarthritis", "osteoarthritis of knee"))
    file = write_tsv(
        tmp_path_factory.mktemp("pairs") / "a.tsv", ("code", "term"), *((name, name) for _, name in pairs)
    )
    return pairs, api.load_linker(vocabulary=file, **in_cache)


def test_meanings_stay_apart_and_other_spellings_are_found(pairs_linker):
    pairs, linker = pairs_linker
    found = dict(zip(pairs, linker.link([term for term, _ in pairs], precision=0.5), strict=True))
    different = APART + LOOK_ALIKES
    assert [pair for pair in different if pair in found and found[pair]["link_status"] == "accepted"] == []
    assert [pair for pair in OTHER_SPELLINGS if found[pair]["link_status"] != "accepted"] == []
    assert found["levothyroxine 100 mcg", "levothyroxine 100 MG"]["link_reason"].startswith(
        "dose differs: 100 mcg, 100 MG"
    )
    assert [pair for pair in pairs if pair not in different and found[pair]["link_code"] != pair[1]] == []
    assert (found[pairs[-1]]["link_status"], found[pairs[-1]]["link_reason"][:7]) == ("review", "broader")


@pytest.mark.parametrize(
    ("term", "meant", "reason"),
    [
        ("Asthma (disorder)", "asthma", "same as"),
        ("Asthma, unspecified", "asthma", "same as"),
        ("Asthma NOS", "asthma", "same as"),
        ("Failure, kidney", "kidney failure", "same as"),
        ("astma", "asthma", "asthma"),
        ("diabetis mellitus", "diabetes mellitus", "diabetes mellitus"),
        ("TEN", "toxic epidermal necrolysis", "ambiguous abbreviation"),
        ("left breast carcinoma", "breast carcinoma", "broader"),
    ],
)
def test_a_term_is_found_with_its_reason(linker, names, term, meant, reason):
    (found,) = linker.link([term])
    assert found["link_concept"] in names[meant]
    assert reason in found["link_reason"]


@pytest.mark.parametrize(
    "term",
    [
        "?asthma",
        "asthma?",
        "cystic fibrosis -",
        "no asthma",
        "r/o asthma",
        "asthma +/-",
        "cystic fibrosis [-]",
        "↓ cystic fibrosis",
        "malignant neoplasm of ilium",
        "acquired gammaglobulinemia",
        "family history of asthma",
        "left asthma",
    ],
)
def test_a_doubt_a_denial_or_a_look_alike_is_never_accepted(linker, term):
    assert linker.link([term], precision=0.01)[0]["link_status"] != "accepted"


@pytest.mark.parametrize(
    ("term", "status"),
    [
        ("MSH:D001249", "accepted"),
        ("DOID:2841", "accepted"),
        ("D001249 Asthma", "accepted"),
        ("d001249", "review"),
        ("J45 Asthma", "review"),  # The sample lacks that code.
    ],
)
def test_a_code_in_the_term_column_is_found(linker, names, term, status):
    (found,) = linker.link([term])
    assert (found["link_concept"] in names["asthma"], found["link_status"]) == (True, status)


def test_a_code_beside_another_name_proves_nothing(linker):
    assert linker.link(["D001249 lung cancer"])[0]["link_status"] != "accepted"


def test_examples_explain_a_sites_own_word(on_sample, sample_atoms):
    atoms = [row for row in sample_atoms if re.fullmatch(r"[a-z]+ carcinoma", row["text"])]
    terms = [atom["text"].replace("carcinoma", "crcnm") for atom in atoms]
    examples = [(term, atom["cui"]) for term, atom in zip(terms[5:], atoms[5:], strict=True)]
    without, taught = (
        [row["link_reason"] for row in api.link(terms[:5], examples=given, precision=0.5, **on_sample)]
        for given in (None, examples)
    )
    assert not any("examples show" in reason for reason in without)
    assert any("the examples show crcnm for" in reason for reason in taught)


def test_lookup_and_link_give_one_answer(linker, names):
    rng = random.Random(7)
    terms = [mistyped(name, rng) for name in rng.sample(list(names), 150)]
    for looked_up, linked in zip(
        linker.lookup(terms)["terms"], linker.link(terms, best_guess=True), strict=True
    ):
        first = looked_up["candidates"][0]["concept"], looked_up["status"], looked_up["reason"]
        assert first == (linked["link_concept"], linked["link_status"], linked["link_reason"])


def test_names_with_a_slip_are_found(linker, names):
    rng = random.Random(5)
    meant = rng.sample(list(names), 500)
    found = linker.link([mistyped(name, rng) for name in meant])
    assert sum(row["link_concept"] in names[name] for row, name in zip(found, meant, strict=True)) >= 475
    assert sum(row["link_status"] == "accepted" for row in found) >= 325


def test_other_text_has_a_concept_only_as_a_best_guess(linker):
    texts = ["2024-03-05", "John Smith", "The patient will call back on Monday", "annual check-up", "=1+1"]
    assert {(row["link_status"], row["link_concept"], row["link_code"]) for row in linker.link(texts)} == {
        ("no_match", None, None)
    }
    guesses = linker.link(texts, best_guess=True)
    assert {row["link_status"] for row in guesses} == {"no_match"}
    assert all(row["link_code"] for row in guesses[1:3])


def test_terms_without_words_or_of_great_length_keep_their_rows(linker):
    found = linker.link(["", None, " ", "---", "x" * 30_000, "asthma " * 2500, "asthma"], best_guess=True)
    assert [row["link_reason"] for row in found[:5]] == [
        *["empty"] * 3,
        "no name is close",
        "over 20,000 characters",
    ]
    assert [row["link_status"] == "accepted" for row in found[5:]] == [False, True]
    assert linker.link([]) == []
    assert linker.link([""])[0]["link_status"] == "no_match"


def test_an_answer_does_not_depend_on_the_other_rows(linker, names):
    rng = random.Random(6)
    terms = [mistyped(" ".join(name.split()[-3:]), rng) for name in rng.sample(list(names), 4500)]
    for together in linker.link(terms)[::30]:
        assert linker.link([together["term"]])[0] == pytest.approx(together, abs=0.01)


def test_to_gives_only_codes_of_the_first_source_that_has_one(linker, sample_atoms, names):
    codes = defaultdict(set)
    for atom in sample_atoms:
        codes[atom["cui"], atom["source"]].add(atom["code"])
    terms = list(names)[::40]
    found = [row for row in linker.link(terms, to="msh") if row["link_concept"]]
    assert all(
        row["link_source"] == "MSH" and row["link_code"] in codes[row["link_concept"], "MSH"] for row in found
    )
    assert any("has no code in the wanted sources" in row["link_reason"] for row in found)
    assert [
        linker.link(["asthma"], to=to)[0]["link_source"] for to in (["MSH", "DOID"], ["DOID", "MSH"])
    ] == ["MSH", "DOID"]


def test_an_unknown_source_is_refused_with_the_known_ones(on_sample):
    with pytest.raises(api.InputError, match=r"no source ICD11.*MSH"):
        api.link(["asthma"], to="ICD11", **on_sample)


def test_lookup_agrees_with_link_and_shows_codes_names_and_parents(linker):
    (found,), (linked,) = linker.lookup("asthma", top=3)["terms"], linker.link(["asthma"])
    best, *others = found["candidates"]
    assert (best["concept"], found["status"], len(others)) == (
        linked["link_concept"],
        linked["link_status"],
        2,
    )
    assert {"source": "MSH", "code": "D001249", "name": "Asthma"} in best["codes"]
    assert len(best["names"]) > 1
    assert any(own["parents"] for own in found["candidates"])


@pytest.mark.slow
def test_processes_that_share_many_terms_answer_as_one_does(linker, names):
    rng = random.Random(8)
    terms = [mistyped(name, rng) for name in rng.sample(list(names), 16_000)]
    together, alone = linker.link(terms)[::100], linker.link(terms[::100])
    assert [(row["link_code"], row["link_status"]) for row in together] == [
        (row["link_code"], row["link_status"]) for row in alone
    ]
