"""What matchers of format version 1 need in order to answer as they did. None is trained any more."""
