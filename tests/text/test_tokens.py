import pytest

from atomlink.text.tokens import default_tokens, jaccard, paper_tokens


def test_paper_tokens_keep_only_hyphens():
    assert paper_tokens("Addison's disease (disorder), X-linked") == [
        "addisons",
        "disease",
        "disorder",
        "x-linked",
    ]


@pytest.mark.parametrize(
    ("name", "tokens"),
    [
        ("Sjögren\u2019s syndrome", ["sjogren", "syndrome"]),
        ("CD4+ T-cell", ["cd4+", "t", "cell"]),
        ("CD4+CD8-", ["cd4+", "cd8-"]),
        ("1.5 mg/ml.", ["1.5", "mg", "ml"]),
        ("(-)-camphor", ["-", "camphor"]),
        ("HER2- tumor, pre- or post-op", ["her2-", "tumor", "pre", "or", "post", "op"]),
        ("age \u2265 5", ["age", "\u2265", "5"]),
        ("age < 5", ["age", "<", "5"]),
        ("\u03c1-crystallin", ["\u03c1", "crystallin"]),
    ],
)
def test_default_tokens_keep_what_carries_meaning(name, tokens):
    assert default_tokens(name) == tokens


@pytest.mark.parametrize("tokenize", [paper_tokens, default_tokens])
def test_no_break_space_and_case_do_not_matter(tokenize):
    assert tokenize("zorbamycin\u00a0") == tokenize("Zorbamycin") == ["zorbamycin"]


def test_yip_table_4():
    left, right = map(
        paper_tokens, ("Product containing para-aminobenzoic acid", "Product containing sulfuric acid")
    )
    assert jaccard(left, right) == 3 / 5


def test_names_of_punctuation_alone_do_not_match():
    assert jaccard(paper_tokens("(*)"), paper_tokens("?!")) == 0
