"""`--reference`: how a run did against known answers, which change nothing else."""

from collections import defaultdict
from collections.abc import Sequence

from atomlink.errors import InputError
from atomlink.formats.mappings.statuses import Status
from atomlink.formats.mappings.verdicts import Word
from atomlink.matching.verdicts.review import Bound
from atomlink.results import Json
from atomlink.storage import Location


def agreement_with(
    file: Location, known: Sequence[Bound], concepts: Sequence[int], statuses: Sequence[str]
) -> Json:
    """A row is right if its concept is one of those that the file gives it."""
    truth = defaultdict(set)
    for bound in known:
        if bound.verdict.verdict == Word.ACCEPT:
            truth[bound.row].add(bound.target.concept)
    if not truth:
        raise InputError(f"--reference: {file} has an answer for none of the rows.")
    right = {row for row, answers in truth.items() if concepts[row] in answers}
    accepted = {row for row in truth if statuses[row] in (Status.ACCEPTED, Status.REVIEWED)}
    return {
        "rows": len(truth),
        "right": len(right),
        "accepted": len(accepted),
        "accepted_right": len(accepted & right),
        "accuracy": len(right) / len(truth),
    }
