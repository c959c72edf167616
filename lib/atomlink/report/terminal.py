"""Summaries and results as plain text."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from atomlink.console import duration

_Summary = Mapping[str, Any]
_COLUMNS = {
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "specificity": "Specificity",
    "average_precision": "AP",
}


def describe_stage(summary: _Summary) -> str:
    took = "up to date" if summary["skipped"] else duration(summary["seconds"])
    first, *details = _DESCRIPTIONS[summary["stage"]](summary)
    return "\n  ".join([f"{summary['stage']} ({took}): {first}", *details])


def describe_evaluation(figures: _Summary) -> str:
    positives = figures["tp"] + figures["fn"]
    if "file" in figures:
        tested = figures["file"]
    else:
        novelty = (
            "concepts held out"
            if figures["folds_by"] == "concept"
            else "pairs held out, concepts seen in training"
        )
        tested = f"{figures['release']}, fold {figures['fold']} ({novelty})"
    scorers = {figures["model"]: figures} | figures["baselines"]
    by_scorer = [[name, *(_number(metrics[key]) for key in _COLUMNS)] for name, metrics in scorers.items()]
    confusion = _counts({key: figures[key] for key in ("tp", "fp", "fn", "tn")})
    by_slice = [_slice_row(name, metrics) for name, metrics in figures["slices"].items()]
    return "\n\n".join(
        [
            f"{tested}: {figures['pairs']:,} pairs, of which {positives:,} are synonyms",
            _table(["", *_COLUMNS.values()], by_scorer),
            f"At threshold {figures['threshold']:.3f}: {confusion}",
            _table(["Slice", "Pairs", "F1", "AP", "Best baseline's AP"], by_slice),
        ]
    )


def describe_checks(report: _Summary) -> str:
    lines = []
    for check in report["checks"]:
        lines.append(f"{'ok' if check['ok'] else 'PROBLEM':8}{check['name']}: {check['found']}")
        if check["remedy"]:
            lines.append(f"{'':8}{check['remedy']}")
    return "\n".join(lines)


def _ingest(summary: _Summary) -> list[str]:
    lines = [
        f"{summary['atoms']:,} atoms in {summary['concepts']:,} concepts and {summary['edges']:,} edges, "
        f"from {len(summary['sources'])} source(s), as release {summary['release']}"
    ]
    for table, rows in summary["rows"].items():
        lines.append(f"{table}: {rows['read']:,} rows read; dropped: {_counts(rows['dropped']) or 'none'}")
    return lines + _beside_yip(summary, "atoms", "concepts")


def _pairs(summary: _Summary) -> list[str]:
    negatives = {kind: count for kind, count in summary["kinds"].items() if kind != "synonym"}
    first = f"{summary['positives']:,} positives, {summary['negatives']:,} negatives"
    return [first, f"negatives: {_counts(negatives) or 'none'}", *_beside_yip(summary, "positives")]


def _features(summary: _Summary) -> list[str]:
    total = summary["source_concepts"]
    return [
        f"{summary['words']:,} words; of {total:,} source concepts, "
        f"{summary['with_hierarchy'] / total:.0%} have parents or children "
        f"and {summary['with_group'] / total:.0%} a semantic group"
    ]


def _vectors(summary: _Summary) -> list[str]:
    first = f"{summary['words']:,} words in {summary['dimensions']} dimensions, {summary['origin']}"
    of_file = {key: summary[key] for key in ("found", "from_subwords", "undecodable_words") if key in summary}
    return [first, _counts(of_file)] if of_file else [first]


def _train(summary: _Summary) -> list[str]:
    validated = f", validation F1 {summary['validation_f1']:.3f}" if "validation_f1" in summary else ""
    return [
        f"{summary['model']} from epoch {summary['best_epoch']} of {summary['epochs']}{validated}; "
        f"{summary['pairs_per_second']:,.0f} pairs/s on {summary['workers']} worker(s)",
        summary["path"],
    ]


_DESCRIPTIONS: dict[str, Callable[[_Summary], list[str]]] = {
    "ingest": _ingest,
    "pairs": _pairs,
    "features": _features,
    "vectors": _vectors,
    "train": _train,
}


def _beside_yip(summary: _Summary, *keys: str) -> list[str]:
    if "yip_2019aa" not in summary:
        return []
    return [f"{key}: {summary[key]:,} here, {summary['yip_2019aa'][key]:,} in Yip et al." for key in keys]


def _slice_row(name: str, metrics: _Summary) -> list[str]:
    scores = [rival["average_precision"] for rival in metrics["baselines"].values()]
    best = None if None in scores else max(scores)
    return [
        name,
        f"{metrics['pairs']:,}",
        _number(metrics["f1"]),
        _number(metrics["average_precision"]),
        _number(best),
    ]


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {count:,}" for name, count in counts.items())


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    first, *widths = (max(map(len, column)) for column in zip(header, *rows, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in (header, *rows)
    )
