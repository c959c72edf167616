"""Finding candidates."""
