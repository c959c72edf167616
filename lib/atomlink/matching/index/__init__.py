"""Finding candidates: by equal keys, by spelling, by words, and by an encoder's vectors."""
