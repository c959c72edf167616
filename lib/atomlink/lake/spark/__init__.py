"""The Spark session, and commits through it."""
