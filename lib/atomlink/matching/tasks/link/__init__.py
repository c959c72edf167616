"""Free text to a release's concepts, each term by itself."""
