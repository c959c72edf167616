"""The models, their interface and their registry. No I/O, no Spark, no Horovod."""
