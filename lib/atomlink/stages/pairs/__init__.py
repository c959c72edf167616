"""Atoms to labelled pairs: positives, the Jaccard join, other negatives, folds."""
