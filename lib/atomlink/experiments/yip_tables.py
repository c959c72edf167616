"""The grid's cells as Yip's Tables 8 and 9."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from atomlink.report.formatting import CONFUSION, confusion_cell, markdown
from atomlink.results import Json

_METRICS = ("accuracy", "precision", "recall", "f1", "specificity", "sensitivity", "false_positive_rate")
_SLICES = ("cross_source", "homonyms", "jaccard_from_0.6")
_OUTCOMES = {"tp": "True positive", "tn": "True negative", "fp": "False positive", "fn": "False negative"}
# As printed, for the UMLS 2019AA.
TABLE_8 = {
    experiment: dict(zip(_METRICS, row, strict=True))
    for experiment, row in {
        "1": (0.9333, 0.7828, 0.7379, 0.7597, 0.9659, 0.7379, 0.0341),
        "2": (0.8720, 0.8654, 0.8874, 0.8763, 0.8560, 0.8874, 0.1440),
        "3": (0.9486, 0.7643, 0.8381, 0.7995, 0.9640, 0.8381, 0.0360),
        "4": (0.9520, 0.8296, 0.9038, 0.8428, 0.9601, 0.9038, 0.0399),
        "5": (0.9541, 0.8009, 0.8978, 0.8466, 0.9633, 0.8978, 0.0367),
    }.items()
}


def means(cells: Sequence[Json]) -> list[Json]:
    """Over the folds of each experiment and ratio."""
    groups = defaultdict(list)
    for cell in cells:
        groups[cell["ratio"], cell["experiment"], cell["test_ratio"]].append(cell)
    return [
        {
            "experiment": experiment,
            "ratio": ratio,
            "test_ratio": test_ratio,
            "folds": [cell["fold"] for cell in own],
        }
        | _combined([cell["figures"] for cell in own])
        for (ratio, experiment, test_ratio), own in sorted(groups.items())
    ]


def to_markdown(results: Json) -> str:
    parts = [
        f"# Yip's experiments on {results['release']}",
        f"Folds by {results['folds_by']}, {results['negatives']} negatives, "
        f"at most {results['epochs']} epoch(s) in "
        f"batches of {results['batch_size']}. Rates are means over the folds, "
        "with their standard deviation; counts are "
        "sums. The paper's figures, in brackets, are for the UMLS 2019AA.",
    ]
    if results["missing"]:
        parts.append(
            f"{len(results['missing'])} cell(s) are not done yet. "
            "The same command without --job finishes them."
        )
    for ratio in sorted({row["ratio"] for row in results["means"]}):
        rows = [row for row in results["means"] if row["ratio"] == ratio]
        parts += [
            f"## Trained at {ratio}:1, tested at {rows[0]['test_ratio']}:1",
            table_8(rows),
            beside_baselines(rows),
        ]
    if len({row["ratio"] for row in results["means"]}) > 1:
        parts += ["## By the ratio in training", by_ratio(results["means"])]
    if results["cells"]:
        cell = max(results["cells"], key=lambda cell: (cell["experiment"], cell["ratio"] == 6))
        examples = [
            (title, row["left"]["name"], row["right"]["name"], f"{row['score']:.3f}")
            for outcome, title in _OUTCOMES.items()
            for row in cell["examples"][outcome]
        ]
        parts += [
            f"## Examples from experiment {cell['experiment']}",
            markdown(("", "Left", "Right", "Score"), examples),
        ]
    return "\n\n".join(parts)


def _combined(folds: Sequence[Json]) -> Json:
    combined: Json = {key: sum(fold[key] for fold in folds) for key in CONFUSION}
    for key in (*_METRICS, "average_precision"):
        values = [fold[key] for fold in folds if fold[key] is not None]
        combined[key] = {
            "mean": statistics.mean(values) if values else None,
            "sd": statistics.stdev(values) if values[1:] else None,
        }
    for part in ("baselines", "context_baselines", "slices"):
        if part in folds[0]:
            names = dict.fromkeys(name for fold in folds for name in fold[part])
            combined[part] = {
                name: _combined([fold[part][name] for fold in folds if name in fold[part]]) for name in names
            }
    return combined


def table_8(rows: Sequence[Json]) -> str:
    def cells(key: str) -> Iterator[str]:
        for row in rows:
            printed = TABLE_8.get(row["experiment"], {}).get(key) if row["ratio"] == 6 else None
            yield _spread(row[key]) + (f" ({printed:.3f})" if printed else "")

    body = [[_title(key), *cells(key)] for key in (*_METRICS, "average_precision")]
    body += [[key, *(f"{row[key]:,}" for row in rows)] for key in CONFUSION]
    body.append(["Folds", *(", ".join(map(str, row["folds"])) for row in rows)])
    return markdown(["", *(f"Experiment {row['experiment']}" for row in rows)], body)


def beside_baselines(rows: Sequence[Json]) -> str:
    """The baselines are the same for experiments with the same folds, so they come from the fullest."""

    def cells(parts: Sequence[Json | None]) -> Iterator[str]:
        return (
            f"{_spread(part['f1'])} / {_spread(part['average_precision'])}" if part else "-" for part in parts
        )

    def parts_of(row: Json) -> list[Json | None]:
        return [row, *(row["slices"].get(name) for name in _SLICES)]

    fullest = max(rows, key=lambda row: len(row["folds"]))
    body = [[f"Experiment {row['experiment']}", *cells(parts_of(row))] for row in rows]
    body += [
        [name, *cells([part and part[kind][name] for part in parts_of(fullest)])]
        for kind in ("baselines", "context_baselines")
        for name in fullest.get(kind, ())
    ]
    return markdown(["F1 / average precision", "All pairs", *_SLICES], body)


def by_ratio(rows: Sequence[Json]) -> str:
    keys = ("accuracy", "precision", "recall", "f1", "average_precision")
    body = [
        [
            f"Experiment {row['experiment']}",
            *(f"{row[key]}:1" for key in ("ratio", "test_ratio")),
            *(_spread(row[key]) for key in keys),
            confusion_cell(row),
        ]
        for row in sorted(rows, key=lambda row: (row["experiment"], row["ratio"]))
    ]
    return markdown(["", "Trained", "Tested", *map(_title, keys), " / ".join(CONFUSION)], body)


def _title(key: str) -> str:
    return key.replace("_", " ").capitalize()


def _spread(value: Mapping[str, float | None]) -> str:
    if value["mean"] is None:
        return "-"
    return f"{value['mean']:.3f}" + ("" if value["sd"] is None else f" ± {value['sd']:.3f}")
