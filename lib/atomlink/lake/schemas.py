"""The lake's tables, each declared once. docs/tables.md explains the columns."""

from dataclasses import dataclass

import pyarrow as pa

FORMAT_VERSION = 1
RESTRICTED = "[restricted name]"  # Stands for a name whose restriction_level keeps it out of pages.


@dataclass(frozen=True)
class Table:
    name: str
    stage: str
    schema: pa.Schema
    # A stage commits one main table last. Its manifest pins the versions of the stage's other tables.
    companion_of: "Table | None" = None


def _table(name: str, stage: str, companion_of: Table | None = None, /, **columns: pa.DataType) -> Table:
    return Table(name, stage, pa.schema(columns), companion_of)


_TEXT, _INT, _WORD_IDS = pa.string(), pa.int32(), pa.list_(pa.int32())

ATOMS = _table(
    "atoms",
    "ingest",
    atom_id=_INT,
    aui=_TEXT,
    cui=_TEXT,
    source=_TEXT,
    code=_TEXT,
    source_concept=_TEXT,
    term_type=_TEXT,
    preferred=pa.bool_(),
    restriction_level=_INT,
    text=_TEXT,
    tokens=pa.list_(_TEXT),
)
EDGES = _table("edges", "ingest", ATOMS, source=_TEXT, child=_TEXT, parent=_TEXT)
TOPS = _table("tops", "ingest", ATOMS, source=_TEXT, source_concept=_TEXT)
REJECTS = _table("rejects", "ingest", ATOMS, file=_TEXT, line=pa.int64(), problem=_TEXT, row=_TEXT)
RETIRED = _table("retired", "ingest", ATOMS, cui=_TEXT, relation=_TEXT, successor=_TEXT)
SEMANTIC_TYPES = _table("semantic_types", "ingest", ATOMS, cui=_TEXT, tui=_TEXT)  # only with MRSTY
# Only for inputs that say more of a code than RRF can: an ontology's IRIs, and what OMOP knows.
CODES = _table(
    "codes",
    "ingest",
    ATOMS,
    source=_TEXT,
    code=_TEXT,
    iri=_TEXT,
    concept_id=pa.int64(),
    standing=_TEXT,
    domain=_TEXT,
    concept_class=_TEXT,
    name=_TEXT,
    maps_to=pa.list_(pa.int64()),  # the ids of its standard concepts
    maps_to_value=pa.list_(pa.int64()),
)
PAIRS = _table(
    "pairs",
    "pairs",
    left_id=_INT,
    right_id=_INT,
    label=pa.int8(),
    jaccard=pa.float64(),
    kind=_TEXT,
    left_fold=pa.int8(),
    right_fold=pa.int8(),
    min_ratio=_INT,
)
FOLD_ASSIGNMENTS = _table("folds", "pairs", PAIRS, aui=_TEXT, cui=_TEXT, fold=pa.int8())
FEATURES = _table(
    "features",
    "features",
    atom_id=_INT,
    context_id=_INT,
    name=_WORD_IDS,
    synonyms=_WORD_IDS,
    hierarchy=_WORD_IDS,
    hierarchy_synonyms=_WORD_IDS,
    group=_WORD_IDS,
)
VOCABULARY = _table("vocabulary", "features", FEATURES, token_id=_INT, word=_TEXT, count=pa.int64())
VECTORS = _table("vectors", "vectors", token_id=_INT, vector=pa.list_(pa.float32()))
CLUSTERS = _table(
    "clusters",
    "cluster",
    atom_id=_INT,
    aui=_TEXT,
    source_concept=_TEXT,
    cluster=_INT,
    status=_TEXT,
    reason=_TEXT,
)
DUPLICATES = _table(
    "duplicates",
    "cluster",
    CLUSTERS,
    left_cui=_TEXT,
    right_cui=_TEXT,
    score=pa.float64(),
    left_name=_TEXT,
    right_name=_TEXT,
)

BY_NAME = {table.name: table for table in list(globals().values()) if isinstance(table, Table)}
