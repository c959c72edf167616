"""Readers of what earlier format versions stored. They score, and cannot train."""
