"""Keras layers and models. No I/O, no Spark, no Horovod."""
