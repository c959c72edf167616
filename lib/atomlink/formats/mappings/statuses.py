"""What can become of a row, in every task."""

from enum import StrEnum


class Status(StrEnum):
    ACCEPTED = "accepted"
    REVIEW = "review"
    NO_MATCH = "no_match"
    # A person gave these two.
    REVIEWED = "reviewed"
    IGNORED = "ignored"
