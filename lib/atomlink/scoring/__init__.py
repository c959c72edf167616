"""Stored models at work on pairs."""
