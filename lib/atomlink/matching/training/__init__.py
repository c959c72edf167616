"""Training the matcher from each source of answers."""
