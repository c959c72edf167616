"""A release to the `atoms` and `edges` tables."""
