"""What a person has said of a row, in any task, and the one table in which that is written."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from enum import StrEnum
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from atomlink.formats.tabular.writers import to_tsv
from atomlink.numeric.hashing import text_hashes

NEW = "NEW"  # in place of a concept: the release has none for the row


class Word(StrEnum):
    ACCEPT = "accept"
    REJECT = "reject"
    IGNORE = "ignore"
    FLAG = "flag"  # Someone should look at it.
    NOTE = ""  # There is only a comment, or a new concept.


class Verdict(NamedTuple):
    """The fields up to `round` are the columns of a file of verdicts. Any may be empty."""

    source: str = ""
    code: str = ""  # the row's own, or a CURIE
    concept: str = ""  # a CUI, a CURIE or NEW
    verdict: str = Word.ACCEPT
    new_concept: str = ""  # shared by the NEW codes that mean the same
    comment: str = ""
    term: str = ""
    row: str = ""  # its id
    target_source: str = ""
    target_code: str = ""  # the code that was shown
    relation: str = ""  # one of SKOS's, if it is no exact match
    reviewer: str = ""
    date: str = ""
    release: str = ""
    origin: str = ""  # a checksum of the path of the output in which it was edited
    seen: str = ""  # the keys of the verdicts that stood on the row before it, with spaces between
    round: int = 0  # one more than that of the verdicts that the person saw on the row, or 0 if unknown
    place: str = ""  # where it was read
    shown_name: str = ""  # of a row that may be unedited, which only the release can tell
    is_typed: bool = False  # whether its target has just been typed, and may have a slip

    @property
    def key(self) -> str:
        """Tells it from the others on its row, in whichever file it comes. The page makes the same."""
        code = (self.target_code or self.concept).rpartition(":")[2].replace(" ", "")
        return f"{self.round}{self.verdict[:1]}{code}"

    @property
    def target(self) -> str:
        """For people to read."""
        if self.verdict in (Word.IGNORE, Word.FLAG):
            return "it"
        has_prefix = not self.target_source or self.target_code.startswith(f"{self.target_source}:")
        code = self.target_code if has_prefix else f"{self.target_source}:{self.target_code}"
        return code if self.target_code else self.concept


COLUMNS = Verdict._fields[: Verdict._fields.index("round") + 1]


def to_verdict_file(verdicts: Iterable[Verdict]) -> bytes:
    return to_tsv(COLUMNS, (verdict[: len(COLUMNS)] for verdict in verdicts))


def to_date(time: datetime) -> str:
    """Dates in this form sort as their times do. A time without a zone is taken for UTC."""
    return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def row_ids(*identity: pa.Array | Sequence[str]) -> pa.Array:
    """One for each row, from the cells that say which row it is. Stored verdicts depend on these."""
    joined = pc.binary_join_element_wise(*(pa.array(cells, pa.string()) for cells in identity), "\t")
    return pc.binary_join_element_wise("r", pa.array(text_hashes(joined, 0)).cast(pa.string()), "")


def next_round(standing: Iterable[Verdict], is_note: bool = False) -> int:
    """Notes count their own rounds, so that a comment gives no decision a lead over another's."""
    return 1 + max((own.round for own in standing if (own.verdict == Word.NOTE) == is_note), default=0)


def seen_of(standing: Iterable[Verdict]) -> str:
    """For a verdict that is given in sight of these."""
    return " ".join(dict.fromkeys(key for own in standing for key in (*own.seen.split(), own.key)))


def comment_of(standing: Sequence[Verdict]) -> str:
    """A row's comment: that of its notes, or else those of its verdicts."""
    notes = [verdict for verdict in standing if verdict.verdict == Word.NOTE]
    return " | ".join(dict.fromkeys(verdict.comment for verdict in notes or standing if verdict.comment))
