"""Atoms to token ids: names, context bags, semantic groups, the vocabulary and its vectors."""
