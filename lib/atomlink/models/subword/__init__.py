"""The default model: the subword encoder, which also serves the matcher."""
