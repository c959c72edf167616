"""Pair streams and staged arrays: the lake as models read it."""
