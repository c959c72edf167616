"""Names as a pretrained transformer encodes them. Needs the `pretrained` extra."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from atomlink.config import ModelSettings, Settings
from atomlink.distributed.watchdog import heartbeat
from atomlink.errors import InputError
from atomlink.numeric.arrays import Array, unit
from atomlink.text.meaning import lowered_if_opposite
from atomlink.text.names import Names

_NAMES_AT_ONCE, _LONGEST = 256, 64  # and tokens
_POOLING = "1_Pooling/config.json"


@dataclass(frozen=True)
class EncodedNames:
    """The features of a frozen encoder."""

    names: Names
    vectors: Array

    def pack(self, atoms: Array) -> Array:
        return self.vectors[atoms].astype(np.float32)

    def vetted(self, scores: Array, left: Array, right: Array) -> Array:
        has_words = (self.names.keys[left] != 0) & (self.names.keys[right] != 0)
        return lowered_if_opposite(scores * has_words, self.names, left, right)


def check_installed(settings: ModelSettings) -> None:
    if settings.pretrained and not (find_spec("transformers") and find_spec("torch")):
        raise InputError(
            "model.pretrained needs an optional extra. Install it: pip install 'atomlink[pretrained]'"
        )


def with_own_pooling(settings: Settings) -> Settings:
    """A sentence-transformers model says how it sums up a name. That holds unless the setting is given."""
    name = settings.model.pretrained
    if not name or "pooling" in settings.model.model_fields_set:
        return settings
    check_installed(settings.model)
    from transformers.utils import cached_file

    try:
        file = cached_file(_place(name), _POOLING, _raise_exceptions_for_missing_entries=False)
        stated = json.loads(Path(file).read_bytes()) if file else {"pooling_mode_cls_token": True}
    except (OSError, ValueError) as error:
        raise InputError(f"model.pretrained: {name} cannot be loaded: {str(error).splitlines()[0]}") from None
    modes = [
        key.removeprefix("pooling_mode_") for key, value in stated.items() if value is True and "mode" in key
    ]
    modes = [stated["pooling_mode"]] if "pooling_mode" in stated else modes
    if len(modes) != 1 or (pooling := str(modes[0]).partition("_token")[0]) not in ("cls", "mean"):
        raise InputError(
            f"model.pretrained: {name} pools by {modes}. Choose with model.pooling: cls or mean."
        )
    return settings.changed("model", pooling=pooling)


def _place(name: str) -> str:
    return str(Path(name).expanduser()) if name.startswith("~") else name


def encode(texts: Sequence[str], settings: ModelSettings) -> Array:
    """Unit vectors, at half precision."""
    check_installed(settings)
    import torch

    tokenizer, model = _load(settings.pretrained)
    vectors = np.zeros((len(texts), model.config.hidden_size), np.float16)
    by_length = np.argsort(list(map(len, texts)), kind="stable")
    for start in range(0, len(texts), _NAMES_AT_ONCE):
        rows = by_length[start : start + _NAMES_AT_ONCE]
        tokens = tokenizer(
            [texts[row] for row in rows],
            padding=True,
            truncation=True,
            max_length=_LONGEST,
            return_tensors="pt",
        ).to(model.device)
        with torch.inference_mode():
            states = model(**tokens).last_hidden_state
        is_first = settings.pooling == "cls"
        pooled = states[:, 0] if is_first else (states * tokens["attention_mask"][:, :, None]).sum(1)
        vectors[rows] = unit(pooled.float().cpu().numpy())
        heartbeat()
    return vectors


@lru_cache(1)
def _load(name: str) -> tuple[Any, Any]:
    import torch
    from transformers import AutoModel, AutoTokenizer, logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        tokenizer, model = (
            kind.from_pretrained(_place(name), trust_remote_code=False) for kind in (AutoTokenizer, AutoModel)
        )
    except (OSError, ValueError) as error:
        raise InputError(f"model.pretrained: {name} cannot be loaded: {str(error).splitlines()[0]}") from None
    gpus, rank = torch.cuda.device_count(), int(os.environ.get("HOROVOD_LOCAL_RANK", 0))
    return tokenizer, model.to(f"cuda:{rank % gpus}" if gpus else "cpu").eval()
