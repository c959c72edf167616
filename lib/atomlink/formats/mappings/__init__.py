"""Mappings between codes."""
