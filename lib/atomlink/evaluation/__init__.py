"""Metrics, baselines and slices. No TensorFlow."""
