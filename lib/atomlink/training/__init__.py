"""The one training loop, its jobs and its checkpoints."""
