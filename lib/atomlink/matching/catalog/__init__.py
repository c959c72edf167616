"""Concepts as the matcher sees them."""
