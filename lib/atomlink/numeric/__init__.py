"""Arrays, hashes and compiled helpers."""
