"""Learn which biomedical terms mean the same thing.

`atomlink.api` is the only public module. All others are private and may change in any release.
"""

__version__ = "0.1.0"
