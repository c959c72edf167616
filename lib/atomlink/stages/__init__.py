"""The data stages. Each `build_` module reads, chains named steps, and commits."""
