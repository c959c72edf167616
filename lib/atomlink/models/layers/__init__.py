"""Keras layers over packed sequences."""
