"""Readers of ontologies."""
