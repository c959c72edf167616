"""The cells of Fernandes's experiments as her tables."""

from collections import defaultdict
from collections.abc import Mapping

from atomlink.report.formatting import markdown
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
    "cross-domain": "Table 3: trained or tuned on the generic set",
    "positions": "With and without positions",
    "sizes": "Figure 2: by the size of the generic set",
    "plain": "Table 4: fine-tuned or tuned on one fold, tested on the other",
    "disjoint": "The same, with folds that share no string",
    "all-sets": "Table 4: trained on the generic set and one fold of every set",
}


def to_markdown(results: Json) -> str:
    tables: dict[str, dict[str, Json]] = {key: defaultdict(dict) for key in _TITLES}
    for cell in results["cells"]:
        if cell["part"] == "baselines":
            for name, ways in cell["results"].items():
                for way, measures in ways.items():
                    for measure, figures in measures.items():
                        tables["cross-domain" if way == "generic" else way][measure][name] = figures
        elif cell["part"].endswith("positions"):
            tables["positions"][f"{cell['model']}, {cell['part'].replace('-', ' ')}"] = cell["results"]
        elif cell["part"] != "sizes":
            tables[cell.get("folds", cell["part"])][cell["model"]] |= cell["results"]
    for row in list(tables["positions"]):
        model, _, variant = row.partition(", ")
        other = "with" if variant.startswith("without") else "without"
        tables["positions"][f"{model}, {other} positions"] = tables["cross-domain"].get(model, {})
    tables["positions"] = dict(sorted(tables["positions"].items()))
    sized = [cell for cell in results["cells"] if cell["part"] in ("sizes", "cross-domain")]
    if any(cell["part"] == "sizes" for cell in sized):
        for cell in sorted(sized, key=lambda cell: (cell["model"], cell["pairs"])):
            tables["sizes"][f"{cell['model']}, {cell['pairs']:,} pairs"] = cell["results"]
    parts = [
        "# Fernandes's experiments",
        "F1 in percent, with the paper's in brackets. "
        f"The generic set is {results['training_pairs']:,} pairs from "
        f"{' and '.join(results['releases'])}, not the paper's Wikidata set. "
        f"At most {results['epochs']} epoch(s). "
        "The JSON file has accuracy, precision, recall and the confusion counts.",
    ]
    if results["missing"]:
        parts.append(
            f"{len(results['missing'])} cell(s) are not done yet. "
            "The same command without --job finishes them."
        )
    for key, rows in tables.items():
        body = [
            [row, *(_cell(key, row, name, own.get(name)) for name in results["sets"])]
            for row, own in rows.items()
        ]
        if key == "disjoint" and rows:
            first = next(iter(rows.values()))
            body.append(
                [
                    "pairs kept",
                    *(f"{_pairs(first[name]):,}" if name in first else "-" for name in results["sets"]),
                ]
            )
        if body:
            parts += [f"## {_TITLES[key]}", markdown(["", *results["sets"]], body)]
    return "\n\n".join(parts)


def _cell(table: str, row: str, name: str, figures: Mapping[str, float] | None) -> str:
    column = {
        "paper": row,
        "cross-domain": row if row in ("bigru", "r-transformer") else "",
        "plain": "fine-tuning" * (row == "r-transformer"),
        "all-sets": "all-sets" * (row == "r-transformer"),
    }.get(table, "")
    printed = PRINTED.get(name, {}).get(column)
    return (f"{100 * figures['f1']:.1f}" if figures else "-") + (f" ({printed:.1f})" if printed else "")


def _pairs(figures: Mapping[str, int]) -> int:
    return sum(figures[key] for key in ("tp", "fp", "fn", "tn"))
