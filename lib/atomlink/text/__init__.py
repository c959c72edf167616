"""The one home of tokens, stems, keys and subwords."""
