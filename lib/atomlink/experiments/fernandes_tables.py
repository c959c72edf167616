"""The cells of Fernandes's experiments as her tables."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence

from atomlink.report.formatting import CONFUSION, confusion_cell, markdown
from atomlink.results import Json

_PRINTED_COLUMNS = ("levenshtein", "jaro_winkler", "bigru", "r-transformer", "fine-tuning", "all-sets")
# F1 in her Tables 2, 3 and 4, by the names of her published files.
PRINTED = {
    name: dict(zip(_PRINTED_COLUMNS, row, strict=False))
    for name, row in {
        "wikidata_test": (65.80, 65.78, 89.87, 93.03),
        "ncbi-disease-entities": (66.19, 66.33, 76.34, 77.34, 87.26, 82.45),
        "pairs_ncit_subset": (66.42, 66.42, 71.73, 72.69, 79.51, 85.02),
        "pairs_ma": (66.32, 66.42, 65.02, 69.42, 73.07, 90.03),
        "ma_ncit_pairs": (41.28, 41.34, 59.88, 57.34, 79.46, 73.52),
        "ma_ncit_pairs_2": (42.02, 42.09, 60.36, 57.44, 77.85, 78.69),
    }.items()
}
_TITLES = {
    "paper": "Table 2: string measures at a threshold of 0.1",
    "tests": "The same, each at its best threshold for these test sets together",
    "cross-domain": "Table 3: trained or tuned on the generic set",
    "validation": "The generic set's validation pairs, after each epoch",
    "positions": "With and without positions",
    "sizes": "Figure 2: by the size of the generic set",
    "plain": "Table 4: fine-tuned or tuned on one fold, tested on the other",
    "disjoint": "The same, with folds that share no string",
    "all-sets": "Table 4: trained on the generic set and one fold of every set",
    "counts": "The models' confusion counts: tp / fp / fn / tn",
}
_COUNTED = {
    "cross-domain": "cross-domain",
    "plain": "fine-tuned",
    "disjoint": "no shared string",
    "all-sets": "all sets",
}


def to_markdown(results: Json) -> str:
    parts = [
        "# Fernandes's experiments",
        "F1 in percent, with the paper's in brackets. After ± stands the standard deviation of two folds, "
        "or without folds the standard error of sampling the test pairs. "
        f"The generic set is {results['training_pairs']:,} pairs from "
        f"{' and '.join(results['releases'])}, not the paper's Wikidata set. "
        f"At most {results['epochs']} epoch(s). The JSON file has accuracy, precision and recall.",
    ]
    if results["missing"]:
        parts.append(
            f"{len(results['missing'])} cell(s) are not done yet. "
            "The same command without --job finishes them."
        )
    return "\n\n".join([*parts, *(f"## {_TITLES[key]}\n\n{own}" for key, own in tables(results).items())])


def tables(results: Json) -> dict[str, str]:
    """In Markdown, those that the cells fill."""
    figures, made = _figures(results["cells"]), {}
    models = dict.fromkeys(cell["model"] for cell in results["cells"] if "model" in cell)
    for key, rows in figures.items():
        sets = [name for name in results["sets"] if any(name in own for own in rows.values())]
        body = [
            [row, *_f1_cells(key, row, sets, own, has_spread=row.partition(",")[0] in models)]
            for row, own in rows.items()
        ]
        if key == "disjoint":
            first = next(iter(rows.values()))
            kept = (
                f"{sum(first[name][own] for own in CONFUSION):,}" if name in first else "-" for name in sets
            )
            body.append(["pairs kept", *kept, ""])
        made[key] = markdown(["", *sets, "Mean"], body)
    if counted := [
        [f"{model}, {how}", *(_counts(figures[key][model].get(name)) for name in results["sets"])]
        for key, how in _COUNTED.items()
        for model in models
        if model in figures.get(key, ())
    ]:
        made["counts"] = markdown(["", *results["sets"]], counted)
    if results["validation"]:
        made["validation"] = _by_epoch(results["validation"])
    return {key: made[key] for key in _TITLES if key in made}


def _figures(cells: Sequence[Json]) -> dict[str, dict[str, Json]]:
    """By table, row and set."""
    found: dict[str, dict[str, Json]] = defaultdict(lambda: defaultdict(dict))
    sized = {cell["model"] for cell in cells if cell["part"] == "sizes"}
    whole = {
        (cell["model"], cell["pairs"]): cell["results"]
        for cell in cells
        if cell["part"] in ("sizes", "cross-domain")
    }
    for (model, pairs), own in sorted(whole.items()):
        if model in sized:
            found["sizes"][f"{model}, {pairs:,} pairs"] = own
    for cell in cells:
        if cell["part"] == "baselines":
            for name, ways in cell["results"].items():
                for way, measures in ways.items():
                    for measure, figures in measures.items():
                        found["cross-domain" if way == "generic" else way][measure][name] = figures
        elif cell["part"].endswith("positions"):
            usual = whole.get((cell["model"], cell["pairs"]), {})
            for variant in ("with", "without"):
                own = cell["results"] if cell["part"] == f"{variant}-positions" else usual
                found["positions"][f"{cell['model']}, {variant} positions"] = own
        elif cell["part"] != "sizes":
            found[cell.get("folds") or cell["part"]][cell["model"]] |= cell["results"]
    return found


def _f1_cells(table: str, row: str, sets: Sequence[str], figures: Json, has_spread: bool) -> Iterator[str]:
    column = {
        "paper": row,
        "cross-domain": row if row in ("bigru", "r-transformer") else "",
        "plain": "fine-tuning" * (row == "r-transformer"),
        "all-sets": "all-sets" * (row == "r-transformer"),
    }.get(table, "")
    printed = [PRINTED.get(name, {}).get(column, math.nan) for name in sets]
    ours = [100 * figures[name]["f1"] if name in figures else math.nan for name in sets]
    spreads = [100 * _spread(figures[name]) if has_spread and name in figures else math.nan for name in sets]
    for own, spread, hers in (
        *zip(ours, spreads, printed, strict=True),
        (statistics.fmean(ours), math.nan, statistics.fmean(printed)),
    ):
        forms = ((own, "{:.1f}", "-"), (spread, " ± {:.1f}", ""), (hers, " ({:.1f})", ""))
        yield "".join(absent if math.isnan(value) else form.format(value) for value, form, absent in forms)


def _spread(figures: Json) -> float:
    if "f1_by_fold" in figures:
        return statistics.stdev(figures["f1_by_fold"])
    # F1 is 2s / (1 + s), where s is the binomial share of tp among all but tn.
    share = figures["tp"] / (pairs := max(1, figures["tp"] + figures["fp"] + figures["fn"]))
    return 2 / (1 + share) ** 2 * math.sqrt(share * (1 - share) / pairs)


def _counts(figures: Json | None) -> str:
    return confusion_cell(figures) if figures else "-"


def _by_epoch(validation: dict[str, list[Json]]) -> str:
    epochs = max(map(len, validation.values()))
    body = [
        [model, *(f"{100 * row['validation_f1']:.1f}" for row in rows), *["-"] * (epochs - len(rows))]
        for model, rows in validation.items()
    ]
    return markdown(["Epoch", *map(str, range(1, epochs + 1))], body)
