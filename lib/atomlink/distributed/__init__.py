"""Ranks, launchers and the watchdog: all that knows Horovod."""
