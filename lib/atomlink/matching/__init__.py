"""The matcher: its names, candidates, re-ranker and training; and insert, align and cluster."""
