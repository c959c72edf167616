"""The Parquet stream, the one training loop, checkpoints, scoring and launchers."""

import os

# Before TensorFlow loads: its start-up chatter would bury our own messages.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["KERAS_BACKEND"] = "tensorflow"
# oneDNN prepares an operation anew for each shape, and packed batches never repeat one.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
