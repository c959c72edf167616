"""The Delta lake: schemas, manifests, snapshots and lineage, without a JVM."""
