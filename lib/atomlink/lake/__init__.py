"""The Delta lake: schemas, manifests and snapshots without a JVM; Spark sessions and commits."""
