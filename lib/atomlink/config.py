"""Typed settings, and how presets, files and overrides combine into them.

The defaults here are the `default` preset. docs/settings.md explains each key.
"""

import difflib
import tomllib
from collections.abc import Iterator, Mapping
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Literal, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from atomlink.decoding import encoding_of
from atomlink.errors import InputError

FOLDS = 5
PRESETS = ("default", "paper", "fernandes")

ContextKind = Literal["synonyms", "hierarchy", "hierarchy_synonyms", "group"]
TokenizerName = Literal["paper", "default"]
Scope = Literal["EXACT", "RELATED", "BROAD", "NARROW"]
Count = Annotated[int, Field(ge=1)]


def _split_commas(value: object) -> object:
    """Let a list be typed as `a,b` or `[a, b]`, which is what survives a shell."""
    if not isinstance(value, str):
        return value
    return [word for item in value.strip("[]").split(",") if (word := item.strip(" '\""))]


def check_precision(precision: float) -> None:
    if not 0 < precision <= 1:
        raise InputError(f"--precision is {precision}, and must lie above 0 and at most at 1, such as 0.98.")


def dotted(section: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """Recorded settings by their keys. A stage records the seed among its own."""
    return {key if key == "seed" else f"{section}.{key}": value for key, value in values.items()}


def as_option(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


Names = Annotated[list[str], BeforeValidator(_split_commas)]
Options = dict[str, Annotated[str, BeforeValidator(as_option)]]

# Yip's Table 2: derivative and duplicative sources, then spelling variants.
_NCI_SUBSETS = """BRIDG BioC CDC CDISC CDISC-GLOSS CPTAC CRCH CTCAE CTCAE_3 CTCAE_5 CTEP-SDC CTRP
    CareLex DCP DICOM DTP EDQM-HC FDA GAIA GENC ICH INC JAX KEGG NCI-GLOSS NCI-HGNC NCI-HL7 NCPDP
    NICHD PI-RADS PID RENI UCUM ZFin"""
_EXCLUDED_SOURCES = [
    "SRC",
    *(f"NCI_{subset}" for subset in _NCI_SUBSETS.split()),
    *("HCDT", "HCPT", "ICPC2P", "LCH_NW"),
    *("ICD10AE", "ICD10AMAE", "MTHICPC2EAE", "MTHICPC2ICD10AE"),
]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)


class IngestSettings(_Section):
    languages: Names = ["ENG"]
    suppress: Names = ["N"]
    sources: Names = []
    exclude_sources: Names = _EXCLUDED_SOURCES
    preferred_term_types: Names = ["PT", "PN", "MH", "NM", "PEP", "PCE", "HT", "SCN", "IN", "LN"]
    entry_term_types: Names = ["ET", "ETAL", "ETCF", "ETCLIN", "MTH_ET", "PHENO", "PHENO_ET"]
    tokenizer: TokenizerName = "default"
    synonym_scopes: Annotated[list[Scope], BeforeValidator(_split_commas)] = ["EXACT"]
    bad_rows: Literal["fail", "skip"] = "fail"


class PairSettings(_Section):
    negatives: Literal["mixed", "top_jaccard"] = "mixed"
    ratio: Annotated[int, Field(ge=1, lt=2**31)] = 6
    min_jaccard: Annotated[float, Field(gt=0, le=1)] = 0.25
    folds_by: Literal["concept", "pair"] = "concept"
    max_positives_per_concept: Annotated[int, Field(ge=0)] = 30
    neighbours_per_atom: Annotated[int, Field(ge=0, le=1000)] = 10
    max_pairs: Count = 500_000_000
    max_comparisons: Count = 2_000_000_000_000


class FeatureSettings(_Section):
    name_words: Annotated[int, Field(ge=1, le=1000)] = 30
    context_words: Annotated[int, Field(ge=1, le=1000)] = 60
    source_groups: Options = {}


class VectorSettings(_Section):
    path: str = ""
    dimensions: Count = 200
    epochs: Count = 5
    threads: Count = 1


class ModelSettings(_Section):
    name: str = "cnn-lstm"
    context: Annotated[list[ContextKind], BeforeValidator(_split_commas)] = ["synonyms", "hierarchy"]
    word_sum: bool = True
    subwords: bool = True
    subword_rows: Annotated[int, Field(ge=256, le=2**24)] = 2**17
    dimensions: Annotated[int, Field(ge=1, le=1024)] = 64
    order: bool = True
    pretrained: str = ""
    pooling: Literal["cls", "mean"] = "cls"
    positions: bool = True
    inter_attention: bool = False
    penalized_tanh: bool = False
    max_bytes: Annotated[int, Field(ge=1, le=4000)] = 128
    layers: Count = 2
    width: Annotated[int, Field(ge=2, multiple_of=2)] = 64
    heads: Count = 4


class TrainSettings(_Section):
    pairs: Annotated[int, Field(ge=0)] = 0
    minutes: Annotated[float, Field(ge=0)] = 0
    epochs: Annotated[int, Field(ge=0)] = 0
    epoch_pairs: Annotated[int, Field(ge=0)] = 1_000_000
    batch_size: Annotated[int, Field(ge=0)] = 0
    learning_rate: Annotated[float, Field(ge=0)] = 0.0
    schedule: Literal["constant", "warmup_decay"] = "warmup_decay"
    loss: Literal["mse", "cross_entropy"] = "cross_entropy"
    update_vectors: bool = True
    vector_learning_rate: Annotated[float, Field(ge=0)] = 0.0
    contrast: bool = True
    mining: bool = True
    ratio: Annotated[int, Field(ge=0)] = 0
    fold: Annotated[int, Field(ge=0, lt=FOLDS)] = 0
    validation: bool = True
    patience: Count = 2
    stop_on_loss: bool = False
    precision: Literal["float32", "mixed_float16", "mixed_bfloat16"] = "float32"
    checkpoint_seconds: Annotated[float, Field(ge=0)] = 300


class EvaluateSettings(_Section):
    max_pairs: Annotated[int, Field(ge=0)] = 1_000_000


class MatcherSettings(_Section):
    dimensions: Annotated[int, Field(ge=16, le=1024, multiple_of=16)] = 64
    candidates: Annotated[int, Field(ge=1, le=100)] = 12
    max_concepts: Count = 100_000
    max_queries: Count = 60_000
    habits: bool = True
    weights: str = ""


class ClusterSettings(_Section):
    max_size: Annotated[int, Field(ge=2)] = 50


class ReportSettings(_Section):
    restricted_names: bool = False


class WorkerSettings(_Section):
    launcher: Literal["local", "spark"] = "local"
    threads: Annotated[int, Field(ge=0)] = 0
    timeout_seconds: Count = 300
    cache_dir: str = ""
    interfaces: Names = []


class SparkSettings(_Section):
    master: str = ""
    driver_memory: Annotated[str, Field(pattern=r"^(\d+[mgMG])?$")] = ""
    jars_dir: str = ""
    conf: Options = {}


class StorageSettings(_Section):
    options: Options = {}


class Settings(_Section):
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    ingest: IngestSettings = IngestSettings()
    pairs: PairSettings = PairSettings()
    features: FeatureSettings = FeatureSettings()
    vectors: VectorSettings = VectorSettings()
    model: ModelSettings = ModelSettings()
    train: TrainSettings = TrainSettings()
    evaluate: EvaluateSettings = EvaluateSettings()
    matcher: MatcherSettings = MatcherSettings()
    cluster: ClusterSettings = ClusterSettings()
    report: ReportSettings = ReportSettings()
    workers: WorkerSettings = WorkerSettings()
    spark: SparkSettings = SparkSettings()
    storage: StorageSettings = StorageSettings()

    def changed(self, section: str, **values: object) -> "Settings":
        return self.model_copy(update={section: getattr(self, section).model_copy(update=values)})


def _annotations() -> Iterator[tuple[str, Any]]:
    for section, field in Settings.model_fields.items():
        if isinstance(field.default, _Section):
            for key, inner in type(field.default).model_fields.items():
                yield f"{section}.{key}", inner.annotation
        else:
            yield section, field.annotation


KEYS = dict(_annotations())
# Under these keys users choose the names, which may hold dots: `spark.conf.spark.ui.enabled`.
_OPEN_KEYS = [key for key, annotation in KEYS.items() if get_origin(annotation) is dict]


def load_settings(
    config: str | Path | Mapping[str, object] = "default", overrides: Mapping[str, object] | None = None
) -> Settings:
    """A preset, a TOML file or a release's settings, with `overrides` (dotted keys) on top."""
    if isinstance(config, Mapping):
        values = {key: (value, "--config release") for key, value in _flatten(config)}
    else:
        values = _read_config(str(config))
    values |= {key: (value, "--set") for key, value in _flatten(overrides or {})}
    nested: dict[str, Any] = {}
    for key, (value, origin) in values.items():
        *sections, last = _path_of(key, origin)
        table = nested
        for section in sections:
            table = table.setdefault(section, {})
        table[last] = str(value) if isinstance(value, Path) else value
    try:
        return Settings.model_validate(nested)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"][:2]))
        value, origin = values[key]
        raise InputError(f"{origin}: {key} cannot be {value!r}. {problem['msg']}.") from None


def _read_config(config: str) -> dict[str, tuple[object, str]]:
    """Each dotted key's value, and where it came from."""
    if config in PRESETS:
        text = resources.files("atomlink").joinpath(f"presets/{config}.toml").read_text("utf-8")
    else:
        text = _read_text(config)
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{config} is not valid TOML: {error}.") from None
    base = table.pop("preset", None)
    if base is not None and base not in PRESETS:
        raise InputError(f"{config}: preset cannot be {base!r}. Choose one of {', '.join(PRESETS)}.")
    inherited = _read_config(base) if base else {}
    return inherited | {key: (value, config) for key, value in _flatten(table)}


def _read_text(path: str) -> str:
    try:
        return (data := Path(path).expanduser().read_bytes()).decode(encoding_of(data))
    except OSError as error:
        raise InputError(
            f"{path} is neither a preset ({', '.join(PRESETS)}) nor a settings file: {error.strerror}."
        ) from None
    except UnicodeError as error:
        raise InputError(f"{path} is not a text file: {error}.") from None


def _flatten(table: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _path_of(key: str, origin: str) -> list[str]:
    if key in KEYS:
        return key.split(".")
    for open_key in _OPEN_KEYS:
        if key.startswith(f"{open_key}."):
            return [*open_key.split("."), key.removeprefix(f"{open_key}.")]
    same_name = [known for known in KEYS if known.rpartition(".")[2] == key.rpartition(".")[2]]
    nearest = difflib.get_close_matches(key, same_name or KEYS, n=1, cutoff=0)[0]
    raise InputError(f"{origin}: there is no setting {key}. Did you mean {nearest}?")
