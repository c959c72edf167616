"""Learn which biomedical terms mean the same thing.

`atomlink.api` is the only public module. All others are private and may change in any release.
"""

import os

__version__ = "0.1.0"

# Before TensorFlow loads: its start-up chatter would bury our own messages.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["KERAS_BACKEND"] = "tensorflow"
# oneDNN prepares an operation anew for each shape, and packed batches never repeat one.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
