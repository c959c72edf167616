"""Summaries and results as plain text."""

from collections.abc import Callable, Mapping
from typing import Any

from atomlink.config import ModelSettings
from atomlink.console import duration
from atomlink.models.registry import model_of
from atomlink.report.formatting import CONFUSION, counts, number, table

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
        if figures["folds_by"] == "pair":
            novelty = "pairs held out, concepts seen in training"
        else:
            novelty = (
                "concepts perhaps seen" if figures["may_have_seen_test_concepts"] else "concepts held out"
            )
        tested = f"{figures['release']}, fold {figures['fold']} ({novelty})"
        if figures["pairs_in_fold"] > figures["pairs"]:
            tested += f", a sample of its {figures['pairs_in_fold']:,} pairs"
    scorers = {figures["model"]: figures} | figures["baselines"] | figures["context_baselines"]
    by_scorer = [[name, *(number(metrics[key]) for key in _COLUMNS)] for name, metrics in scorers.items()]
    confusion = counts({key: figures[key] for key in CONFUSION})
    by_slice = [_slice_row(name, metrics) for name, metrics in figures["slices"].items()]
    return "\n\n".join(
        [
            f"{tested}: {figures['pairs']:,} pairs, of which {positives:,} are synonyms",
            table(["", *_COLUMNS.values()], by_scorer),
            f"At threshold {figures['threshold']:.3f}: {confusion}",
            table(["Slice", "Pairs", "F1", "AP", "Best baseline's AP"], by_slice),
            *_retrieval(figures["model"], figures.get("retrieval"), "names of other source concepts"),
            *_retrieval(figures["model"], figures.get("nearest_name"), "all other names"),
        ]
    )


def _retrieval(model: str, found: _Summary | None, among: str) -> list[str]:
    if not found:
        return []
    rows = [
        [name, number(own["accuracy_at_1"]), number(own["accuracy_at_5"])]
        for name, own in ({model: found} | found["baselines"]).items()
    ]
    return [
        f"{found['queries']:,} test names look for their concept among {among}, of {found['names']:,}:",
        table(["", "Accuracy at 1", "At 5"], rows),
    ]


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
    for file, rows in summary["rows"].items():
        lines.append(f"{file}: {rows['read']:,} rows read; dropped: {counts(rows['dropped']) or 'none'}")
    return lines + _beside_yip(summary, "atoms", "concepts")


def _pairs(summary: _Summary) -> list[str]:
    negatives = {kind: count for kind, count in summary["kinds"].items() if kind != "synonym"}
    first = f"{summary['positives']:,} positives, {summary['negatives']:,} negatives"
    return [first, f"negatives: {counts(negatives) or 'none'}", *_beside_yip(summary, "positives")]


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
    return [first, counts(of_file)] if of_file else [first]


def _train(summary: _Summary) -> list[str]:
    validated = f", validation F1 {summary['validation_f1']:.3f}" if "validation_f1" in summary else ""
    if model_of(ModelSettings(name=summary["model"])).reranks:
        if summary.get("calibration_decisions"):
            template = ", right on {calibration_accuracy:.1%} of {calibration_decisions:,} calibration codes"
            validated = template.format_map(summary)
        return [f"{summary['model']}{validated}", summary["path"]]
    if "validation_retrieval" in summary:
        validated += f" and retrieval {summary['validation_retrieval']:.3f}"
    return [
        f"{summary['model']} from epoch {summary['best_epoch']} of {summary['epochs']}{validated}; "
        f"{summary['pairs_per_second']:,.0f} pairs/s on {summary['workers']} worker(s)",
        summary["path"],
    ]


def _insert(summary: _Summary) -> list[str]:
    return [
        f"{summary['terms']:,} codes: {summary['matched']:,} join a concept of {summary['release']}, "
        f"and {summary['new']:,} make {summary['new_concepts']:,} new ones",
        f"at a precision of {summary['precision']:g}: "
        + counts({key: summary[key] for key in ("accepted", "to_review", "reviewed", "ignored")}),
        *_against_reference(summary),
        summary["path"],
    ]


def _restore(summary: _Summary) -> list[str]:
    return ["put back {restored}".format_map(summary), summary["path"]]


def _apply(summary: _Summary) -> list[str]:
    return [
        "release {release} is {previous} and {codes:,} codes".format_map(summary),
        counts({key: value for key, value in summary.items() if key.startswith("added_")}),
        "left out: " + counts({key: summary[key] for key in ("undecided", "ignored")}),
    ]


def _export(summary: _Summary) -> list[str]:
    return [f"rows of {summary['release']}: {counts(summary['rows'])}", summary["path"]]


def _link(summary: _Summary) -> list[str]:
    statuses = "{accepted:,} accepted, {review:,} to review, {no_match:,} without a match".format_map(summary)
    return [
        f"{summary['rows']:,} rows against {summary['release']}: {statuses}",
        "mapped: {mapped_rows:.1%} of the rows, "
        "and {mapped_occurrences:.1%} of {occurrences:,} occurrences".format_map(summary),
        *([f"decided by people: {summary['reviewed']:,}"] if summary["reviewed"] else []),
        *([f"since the earlier map: {counts(summary['previous'])}"] if "previous" in summary else []),
        *_against_reference(summary),
        summary["path"],
    ]


def _against_reference(summary: _Summary) -> list[str]:
    wording = (
        "reference: {right:,} of {rows:,} rows are right ({accuracy:.1%}), "
        "and {accepted_right:,} of the {accepted:,} accepted"
    )
    return [wording.format_map(summary["reference"])] if "reference" in summary else []


def _embed(summary: _Summary) -> list[str]:
    return ["{rows:,} vectors of {dimensions} numbers".format_map(summary), summary["path"]]


def _align(summary: _Summary) -> list[str]:
    lines = ["{:,} mappings between {:,} and {:,} classes".format(summary["mappings"], *summary["classes"])]
    lines.append(counts({key: summary[key] for key in ("accepted", "to_review")}))
    if "f1" in summary:
        confusion = counts({key: summary[key] for key in ("tp", "fp", "fn")})
        lines.append(
            "precision {precision:.3f}, recall {recall:.3f}, F1 {f1:.3f}".format_map(summary)
            + f" ({confusion})"
        )
    return [*lines, summary["path"]]


def _cluster(summary: _Summary) -> list[str]:
    keys = [
        f"{measure}_{part}" for measure in ("pairwise", "b_cubed") for part in ("precision", "recall", "f1")
    ]
    rows = [
        [name, *(number(own[key]) for key in keys)]
        for name, own in ({"matcher": summary} | summary["baselines"]).items()
    ]
    return [
        f"{summary['clusters']:,} clusters for {summary['concepts']:,} CUIs, in {summary['path']}",
        f"on the {summary['tested_concepts']:,} concepts that the matcher has not seen:",
        *table(["", "Pairwise P", "R", "F1", "B-cubed P", "R", "F1"], rows).splitlines(),
        f"{summary['duplicates']:,} likely duplicate CUIs, in {summary['duplicates_path']}",
        *(
            "{left_cui} and {right_cui} ({score:.2f}): {left_name} / {right_name}".format_map(row)
            for row in summary["likeliest_duplicates"][:5]
        ),
    ]


_DESCRIPTIONS: dict[str, Callable[[_Summary], list[str]]] = {
    "ingest": _ingest,
    "pairs": _pairs,
    "features": _features,
    "vectors": _vectors,
    "train": _train,
    "insert": _insert,
    "apply": _apply,
    "export": _export,
    "restore": _restore,
    "link": _link,
    "embed": _embed,
    "align": _align,
    "cluster": _cluster,
}


def _beside_yip(summary: _Summary, *keys: str) -> list[str]:
    if "yip_2019aa" not in summary:
        return []
    return [f"{key}: {summary[key]:,} here, {summary['yip_2019aa'][key]:,} in Yip et al." for key in keys]


def _slice_row(name: str, metrics: _Summary) -> list[str]:
    scores = [
        rival["average_precision"] for rival in (metrics["baselines"] | metrics["context_baselines"]).values()
    ]
    best = None if None in scores else max(scores)
    return [name, f"{metrics['pairs']:,}", *map(number, (metrics["f1"], metrics["average_precision"], best))]
