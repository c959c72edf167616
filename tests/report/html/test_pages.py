import shutil

import pytest
from playwright.sync_api import sync_playwright

from atomlink import api
from atomlink.config import load_settings
from atomlink.report.html.concept_cards import Card
from atomlink.report.html.review_page import Offer, ReviewRow, review_page
from releases import invented_diseases, read_tsv, validate_sssom, write_release, write_tsv

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def marked_up(spark, quick, tmp_path_factory):
    """A run on names that hold markup, in which source C is restricted."""
    folder, (atoms, links) = tmp_path_factory.mktemp("marked"), invented_diseases(150)
    atoms = [
        row.replace("|0|N||", " hush|3|N||" if "|C|PT|" in row or "|C|SY|" in row else " <b>x</b>|0|N||")
        for row in atoms
    ]
    settings = quick | {"model.name": "lstm", "train.epochs": 1}
    api.run(write_release(folder / "marked", atoms, links), lake=folder / "lake", settings=settings)
    return folder / "lake", settings


@pytest.fixture
def visit():
    """Open a file, and at the end hold it to no console error and no request."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert chromium, "This test needs Chromium (Debian: apt-get install chromium)."
    problems = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=QUIET).new_page(offline=True)
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: request.is_navigation_request() or problems.append(request.url))
        yield lambda path: page.goto(path.as_uri()) and page
    assert problems == []


def test_the_report_opens_offline_and_names_stay_text(marked_up, visit, tmp_path):
    lake, settings = marked_up
    page = visit(lake / "marked" / "report.html")
    text = page.inner_text("body")
    assert ("<b>x</b>" in text, "hush" in page.content(), "[restricted name]" in text) == (True, False, True)
    assert page.locator("td b").count() == 0
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4
    (tmp_path / "repeat.toml").write_text(page.inner_text("#settings"))
    assert load_settings(tmp_path / "repeat.toml").vectors.dimensions == 16
    repeated = api.run(lake.parent / "marked", lake=lake, config=tmp_path / "repeat.toml")
    assert all(result["skipped"] for name, result in repeated.items() if name != "evaluate")
    api.report(out=tmp_path / "all.html", lake=lake, settings=settings | {"report.restricted_names": True})
    assert "hush" in (tmp_path / "all.html").read_text()


def saved(page, path):
    with page.expect_download() as download:
        page.keyboard.press("s")
    download.value.save_as(path)
    return path


def review(page, steps):
    for search, keys in steps:
        page.keyboard.press("/")
        page.keyboard.type(search)
        page.keyboard.press("Escape")
        page.keyboard.type(keys)


def test_verdicts_by_keyboard_survive_a_reload_and_land_on_their_rows(marked_up, visit, tmp_path):
    options = {"lake": marked_up[0], "settings": marked_up[1], "out": tmp_path / "out", "precision": 1}
    codes = ["250", "250.00", "=3+3", "007", "8", "9"]
    terms = [(f"<b>x</b> organ{at} disorder", code) for at, code in enumerate(codes)] + [
        ("</script>zebra", "z")
    ]
    api.insert(terms, **options)
    second = next(
        row["concept"]
        for row in read_tsv(tmp_path / "out/candidates.tsv")
        if (row["code"], row["rank"]) == ("250.00", "2")
    )
    page = visit(tmp_path / "out/report.html")
    review(
        page,
        # With its markup, as a bare word could also be in the name that another row is nearest to.
        [
            ("</b> organ0", "a"),
            ("</b> organ1", "2c=so\n"),
            ("</b> organ2", "r"),
            ("</b> organ3", "n"),
            ("</b> organ4", "i"),
            ("</b> organ5", "iu"),
        ],
    )
    assert page.inner_text(".term h3") == "<b>x</b> organ5 disorder"
    assert (page.locator("main b").count(), "hush" in page.content()) == (0, False)
    page.reload()
    assert page.inner_text("#done") == "5 of 7 reviewed"
    api.insert(terms, reviewed=saved(page, tmp_path / "first.tsv"), **options)
    verdicts = [
        ("250", "O0", "accept", ""),
        ("250.00", "", "", "'=so"),
        ("250.00", second, "accept", ""),
        ("'=3+3", "O2", "reject", ""),
        ("007", "NEW", "accept", ""),
        ("8", "", "ignore", ""),
    ]
    assert [
        (row["code"], row["concept"], row["verdict"], row["comment"])
        for row in read_tsv(tmp_path / "out/reviewed.tsv")
    ] == verdicts
    page = visit(tmp_path / "out/report.html")
    page.select_option("#filter", "status:review")
    page.click("#bulk")
    summary = api.insert(terms, reviewed=saved(page, tmp_path / "second.tsv"), **options)
    assert (summary["reviewed"], summary["ignored"], summary["to_review"]) == (6, 1, 0)


def test_links_are_reviewed_in_their_page(marked_up, visit, tmp_path):
    place, terms = (
        {"lake": marked_up[0], "settings": marked_up[1]},
        [f"?organ{at} disorder" for at in range(3)],
    )
    before = api.link(terms, page=tmp_path / "page.html", best_guess=True, **place)
    page = visit(tmp_path / "page.html")
    review(page, [("?organ0", "1"), ("?organ1", "1r"), ("?organ2", "i")])
    assert "hush" not in page.content()
    after = api.link(terms, examples=saved(page, tmp_path / "verdicts.tsv"), **place)
    assert (after[0]["link_concept"], after[0]["link_status"]) == (before[0]["link_concept"], "accepted")
    assert after[1]["link_concept"] != before[1]["link_concept"]
    assert (after[2]["link_status"], after[2]["link_reason"]) == ("no_match", "a reviewer decided this")


def test_only_restricted_names_are_kept_out_of_what_is_shared(marked_up, tmp_path):
    place = {"lake": marked_up[0], "settings": marked_up[1]}
    terms = [{"term": f"organ{at} disorder <b>x</b>", "code": f"{at}"} for at in range(2)]
    files = {name: tmp_path / name for name in ("sssom", "conceptmap", "page")}
    verdicts = [{"code": "0", "target_source": "C", "target_code": "Co0"}]
    assert "hush" in api.link(terms, reviewed=verdicts, **files, **place)[0]["link_name"]
    assert all("Co0" in file.read_text() and "hush" not in file.read_text() for file in files.values())
    assert "same as" in (page := files["page"].read_text())
    assert "same as: [restricted" not in page


def test_unsaved_verdicts_stay_with_their_sheet_as_it_grows(marked_up, visit, tmp_path):
    def page_of(name, *terms):
        sheet = write_tsv(tmp_path / f"{name}.tsv", ["term"], *zip(terms))
        files = {"out": tmp_path / f"{name}-linked.tsv", "page": tmp_path / f"{name}.html"}
        api.link(sheet, lake=marked_up[0], settings=marked_up[1], **files)
        return visit(files["page"])

    review(page_of("ours", "?Straße µ"), [("Straße", "i")])
    assert page_of("theirs", "?Straße µ").inner_text("#done") == "0 of 1 reviewed"
    assert page_of("ours", "?another", "?Straße µ").inner_text("#done") == "1 of 2 reviewed"


def test_an_alignment_is_reviewed_in_its_page(marked_up, visit, tmp_path):
    names = ["heart", "liver", "left lung", "right lung"]
    sides = [[(name, f"{side}{at}") for at, name in enumerate(names)] for side in "ab"]
    options = {"out": tmp_path, "model_dir": marked_up[0] / "marked/models/matcher", "settings": marked_up[1]}
    api.train(model="matcher", lake=marked_up[0], settings=marked_up[1])
    api.align(*sides, **options)
    review(page := visit(tmp_path / "report.html"), [("A:a0", "r"), ("A:a1", "a"), ("A:a2", "n")])
    api.align(*sides, reviewed=saved(page, tmp_path / "verdicts.tsv"), **options)
    mappings = validate_sssom(tmp_path / "mappings.sssom.tsv")
    claims = mappings[["subject_id", "predicate_modifier", "mapping_justification"]].fillna("")
    assert sorted(claims.itertuples(index=False, name=None)) == [
        ("A:a0", "Not", "semapv:ManualMappingCuration"),
        ("A:a1", "", "semapv:ManualMappingCuration"),
        ("A:a3", "", "semapv:CompositeMatching"),
    ]


def test_a_page_of_many_rows_draws_only_those_in_view(visit, tmp_path):
    cards = {"C1": Card(["gout"], [], [])}
    rows = [
        ReviewRow(
            f"r{at:020}",
            "S",
            str(at),
            Card([f"term {at}"], [], []),
            "C1",
            0.5,
            "review",
            "",
            [Offer("C1", 0.5)],
        )
        for at in range(50_000)
    ]
    (tmp_path / "page.html").write_bytes(
        review_page("insert", "many", {}, rows, cards, [], "release", "many")
    )
    page = visit(tmp_path / "page.html")
    page.keyboard.press("End")
    assert (page.inner_text(".term h3"), page.locator(".row").count() < 40) == ("term 49999", True)
    page.keyboard.press("b")
    page.reload()
    assert page.inner_text("#done") == "50,000 of 50,000 reviewed"
