"""What earlier releases stored, from synthetic names or the sample's. Never make them anew."""

import json
import shutil
from pathlib import Path

import pytest
from deltalake import CommitProperties, write_deltalake

from atomlink import api, model_store
from atomlink.lake.schemas import BY_NAME, FORMAT_VERSION, VECTORS
from releases import read_tsv, release_in, rows

STORED = Path(__file__).with_name("stored")
PAIR_MATCHERS = STORED / "version-2-pair-matchers"  # from `train --pairs`, and from `--from` that one


@pytest.fixture(params=range(1, max(FORMAT_VERSION, model_store.FORMAT_VERSION) + 1))
def stored(request, tmp_path):
    folder = shutil.copytree(STORED / f"version-{request.param}", tmp_path / "stored")
    return folder, json.loads((folder / "expected.json").read_text())


def test_every_table_opens_whole(stored):
    folder, expected = stored
    release = release_in(folder / "lake")
    for name, count in expected["rows"].items():
        table = BY_NAME[name]
        main = release.snapshot(table.companion_of or table)
        snapshot = release.companion(main, table) if table.companion_of else main
        assert len(snapshot.read(table.schema.names)) == count
    assert {
        model["state"] for model in api.releases(lake=folder / "lake")["releases"]["small"]["models"]
    } == {"current"}


def test_every_model_gives_the_same_answers(stored):
    folder, expected = stored
    for model, scores in expected["scores"].items():
        rows = api.score(folder / "lake/small/models" / model, folder / "pairs.tsv")
        assert [score for *_, score in rows] == pytest.approx(scores, abs=1e-4)
    options = {"model_dir": folder / "lake/small/models/matcher", "settings": {"workers.cache_dir": folder}}
    api.insert(folder / "terms.tsv", out=folder / "out", lake=folder / "lake", **options)
    for row in read_tsv(folder / "out" / "decisions.tsv"):
        concept, confidence = expected["decisions"][row["code"]]
        assert row["concept"] == concept or confidence < 0.7  # Other candidates may tip a close decision.


@pytest.mark.parametrize("model", ["from-pairs", "from-earlier"])
def test_matchers_of_a_users_own_pairs_give_the_same_scores(model):
    expected = json.loads((PAIR_MATCHERS / "expected.json").read_text())["scores"][model]
    rows = api.score(PAIR_MATCHERS / model, PAIR_MATCHERS / "pairs.tsv")
    assert [score for *_, score in rows] == pytest.approx(expected, abs=1e-4)


def test_a_model_reads_names_by_the_normaliser_that_its_card_names(tmp_path):
    folder = shutil.copytree(PAIR_MATCHERS / "from-pairs", tmp_path / "model")
    card = json.loads((folder / "model.json").read_text())

    def score(normaliser):
        (folder / "model.json").write_text(json.dumps(card | {"normaliser": normaliser}))
        return api.score(folder, [("anemia caused by renal failure", "anemia due to renal failure")])[0][2]

    assert score("stems-2") > score("stems")  # Only the second knows that the two phrases are one.
    with pytest.raises(api.InputError, match="stems-99, which is unknown"):
        score("stems-99")


def test_every_release_can_be_linked_against_and_keeps_its_matcher(stored):
    lake = stored[0] / "lake"
    card, atom = (lake / "small/models/matcher/model.json").read_text(), rows(lake, "small", "atoms")[0]
    settings = {"workers.cache_dir": stored[0], "train.epochs": 1, "model.subword_rows": 2048}
    assert api.link([atom["text"]], lake=lake, settings=settings)[0]["link_concept"] == atom["cui"]
    assert (lake / "small/models/matcher/model.json").read_text() == card


def test_an_earlier_releases_matcher_is_made_anew_and_kept_until_clean(reviewed, tmp_path, capfd):
    terms, options = reviewed
    home = options["lake"] / "small/models/matcher"
    card = (home / "model.json").read_text()
    api.insert(terms, out=tmp_path / "out", **options)
    assert "a matcher of an earlier atomlink" in capfd.readouterr().err
    assert (home / "replaced-000001.json").read_text() == card != (home / "model.json").read_text()


@pytest.fixture
def reviewed(tmp_path):
    """The terms that the stored verdicts are on, and the arguments for their release."""
    folder = shutil.copytree(STORED / "version-2", tmp_path / "stored")
    settings = {"workers.cache_dir": folder, "train.epochs": 1, "model.subword_rows": 2048}
    return folder / "terms.tsv", {"lake": folder / "lake", "settings": settings}


@pytest.mark.parametrize("version", ["verdicts-without-records", "verdicts-with-records"])
def test_a_stored_insertion_keeps_its_verdicts(reviewed, version, tmp_path):
    reviewed[1]["model_dir"] = reviewed[1]["lake"] / "small/models/matcher"
    (terms, options), folder = reviewed, shutil.copytree(STORED / version / "inserted", tmp_path / "inserted")
    with pytest.raises(api.InputError, match="holds verdicts"):
        api.insert(terms, out=folder, **options)
    api.insert(terms, out=tmp_path / "carried", previous=folder, **options)
    api.insert(terms, out=folder, reviewed=folder / "reviewed.tsv", **options)
    for out in (tmp_path / "carried", folder):
        assert [
            (row["concept"], row["verdict"], row["comment"]) for row in read_tsv(out / "reviewed.tsv")
        ] == [
            ("C35", "accept", "by the chart"),
            ("C35", "reject", ""),
            ("", "ignore", ""),
        ]


def test_stored_maps_keep_their_verdicts_and_gain_none(reviewed, tmp_path):
    (terms, options), out = reviewed, tmp_path / "map.tsv"
    plain = shutil.copy(STORED / "verdicts-without-records/map.tsv", tmp_path / "plain.tsv")
    assert api.link(terms, out=out, reviewed=plain, **options)["reviewed"] == 0
    plain.write_text(plain.read_text().replace("\tAo1\t", "\tB35\t"))
    assert api.link(terms, out=out, reviewed=plain, **options)["reviewed"] == 1
    assert read_tsv(out)[0]["link_concept"] == "C35"
    api.link(terms, out=out, previous=STORED / "verdicts-with-records/map.tsv", **options)
    accepted, rejected, ignored = read_tsv(out)
    assert (accepted["link_code"], accepted["link_comment"], ignored["link_code"]) == (
        "B35",
        "by the chart",
        "",
    )
    assert rejected["link_rejected"] == "C35" != rejected["link_concept"]


def test_a_stored_releases_settings_can_be_asked_for(stored):
    plan = api.run(
        lake=stored[0] / "lake",
        release="small",
        config="release",
        dry_run=True,
        settings={"model.name": "cnn-lstm"},
    )
    reasons = {step["stage"]: "; ".join(step["reasons"]) for step in plan["steps"]}
    assert reasons["ingest"] == reasons["pairs"] == reasons["features"] == ""
    assert " was " not in reasons["train"]


def test_a_newer_table_is_refused(stored):
    lake = stored[0] / "lake"
    newer = CommitProperties(
        custom_metadata={"userMetadata": json.dumps({"format_version": FORMAT_VERSION + 1})}
    )
    write_deltalake(
        str(lake / "small/vectors"), VECTORS.schema.empty_table(), mode="overwrite", commit_properties=newer
    )
    with pytest.raises(api.InputError, match="Upgrade atomlink"):
        api.train(lake=lake)
