"""Insertion, alignment and clustering."""
