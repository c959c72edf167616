import shutil

import pytest
from playwright.sync_api import sync_playwright

from atomlink import api
from atomlink.config import load_settings
from releases import invented_diseases, write_release, write_tsv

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


def test_the_page_of_decisions_filters_and_shows_reasons(marked_up, visit, tmp_path):
    lake, settings = marked_up
    terms = write_tsv(tmp_path / "terms.tsv", ["term"], ["<b>x</b> organ1 disorder"], ["</script>zebra"])
    api.insert(terms, out=tmp_path, lake=lake, settings=settings)
    page = visit(tmp_path / "report.html")
    page.fill("#search", "<b>x</b> organ1")
    page.locator(".decision:visible summary").click()
    assert "“<b>x</b> organ1 disorder”" in page.locator(".decision:visible").inner_text()
    assert page.locator(".decision b").count() == 0
    assert "hush" not in page.content()
