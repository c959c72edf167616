"""Releases, and the changes between them, as plain text."""

from collections.abc import Mapping
from typing import Any

from atomlink.report.formatting import counts, number, table
from atomlink.report.terminal.summaries import describe_evaluation

_Summary = Mapping[str, Any]
_OF_A_SOURCE = ("old_atoms", "new_atoms", "added", "removed", "moved", "old_edges", "new_edges")


def describe_run(results: _Summary) -> str:
    if results.get("dry_run"):
        return "\n".join(
            f"{step['stage']:10}"
            + (f"would run: {'; '.join(step['reasons'])}" if step["runs"] else "up to date")
            for step in results["steps"]
        )
    parts = ["", describe_evaluation(results["evaluate"])]
    if previous := results.get("previous"):
        parts += [describe_diff(previous["diff"]), _describe_insertion(previous["insertion"])]
        if old := previous["evaluate"]:
            models = {previous["diff"]["old"]: old, previous["diff"]["new"]: results["evaluate"]}
            rows = [
                [name, *(number(own[key]) for key in ("precision", "recall", "f1", "average_precision"))]
                for name, own in models.items()
            ]
            is_doubtful = any(own["may_have_seen_test_concepts"] for own in models.values())
            who = "a model may have" if is_doubtful else "neither model has"
            parts.append(
                f"On the same pairs, which {who} trained on:\n"
                + table(["Model of", "Precision", "Recall", "F1", "AP"], rows)
            )
    if "report" in results:
        parts.append(f"Report: {results['report']['path']}")
    return "\n\n".join(parts)[1:]


def describe_diff(diff: _Summary) -> str:
    rows = [[name, *(f"{source[key]:,}" for key in _OF_A_SOURCE)] for name, source in diff["sources"].items()]
    return "\n".join(
        [
            f"From {diff['old']} to {diff['new']}",
            f"atoms: {counts(diff['atoms'])}",
            f"concepts: {counts(diff['concepts'])}",
            table(["Source", *(key.replace("_", " ").capitalize() for key in _OF_A_SOURCE)], rows),
        ]
    )


def describe_inventory(inventory: _Summary) -> str:
    lines = []
    for name, release in inventory["releases"].items():
        size = (
            f"{release['atoms']:,} atoms in {release['concepts']:,} concepts"
            if release["atoms"]
            else "changed by another program"
        )
        lines.append(f"{name}: {size}" + (f", after {release['previous']}" if release["previous"] else ""))
        lines += [
            f"  {own['state']:11}{table_name}, version {own['version']}"
            for table_name, own in release["tables"].items()
        ]
        lines += [f"  {own['state']:11}{own['model']}, in {own['path']}" for own in release["models"]]
    return "\n".join(lines) or f"The lake {inventory['lake']} holds no release."


def describe_cleaning(result: _Summary) -> str:
    verb = "would free" if result["dry_run"] else "freed"
    lines = [
        f"{name}: {verb} {own['bytes'] / 1e6:,.1f} MB in {own['files']:,} file(s)"
        for name, own in result["releases"].items()
    ]
    loses = "would lose" if result["dry_run"] else "has lost"
    lines += [f"{name}: {loses} {what}" for name, own in result["releases"].items() for what in own["loses"]]
    if result["cached_examples"]:
        lines.append(
            f"The cache {loses} what it learned from {result['cached_examples']} set(s) of examples."
        )
    return "\n".join(lines) or "The lake holds no release."


def _describe_insertion(test: _Summary) -> str:
    first = "{atoms:,} new atoms, of {known_codes:,} known codes and {new_codes:,} new ones".format_map(test)
    if "accuracy" not in test:
        return first
    rows = [[name, f"{share:.1%}"] for name, share in test["accuracy"].items()]
    return f"{first}. The new codes, inserted by the old release's matcher:\n{table(['', 'Right'], rows)}"
