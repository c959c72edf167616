"""What the re-ranker sees of a candidate."""
