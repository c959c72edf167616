"""The lists of writing.toml."""

import tomllib
from importlib.resources import files

_LISTS = tomllib.loads(files(__package__).joinpath("writing.toml").read_text("utf-8"))
HARMLESS, UNITS, OPPOSITES = _LISTS["harmless"], _LISTS["units"], _LISTS["opposites"]
ENDINGS = _LISTS["endings"]
