"""What `lookup` found, as plain text."""

from collections.abc import Mapping, Sequence
from typing import Any

_MOST_LISTED = 4


def describe_lookup(result: Mapping[str, Any]) -> str:
    return "\n\n".join("\n".join(_lines(found)) for found in result["terms"])


def _lines(found: Mapping[str, Any]) -> list[str]:
    lines = ["{term}: {status} ({reason})".format_map(found)]
    for candidate in found["candidates"]:
        lines.append("  {confidence:.3f}  {concept}  {name}".format_map(candidate))
        details = {
            "codes": [
                own["code"] if ":" in own["code"] else "{source}:{code}".format_map(own)
                for own in candidate["codes"]
            ],
            "names": [name for name in candidate["names"] if name.lower() != candidate["name"].lower()],
            "parents": [parent["name"] for parent in candidate["parents"]],
        }
        lines += [f"         {title}: {_listed(items)}" for title, items in details.items() if items]
    return lines


def _listed(items: Sequence[str]) -> str:
    return "; ".join(items[:_MOST_LISTED]) + f"; and {len(items) - _MOST_LISTED} more" * (
        len(items) > _MOST_LISTED
    )
