"""An Athena download as a release's tables. A concept is named by its concept_id."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.config import IngestSettings
from atomlink.formats.sources import known_source
from atomlink.formats.terminologies.athena import read_athena
from atomlink.formats.terminologies.downloads import companions
from atomlink.lake.schemas import CODES, EDGES
from atomlink.numeric.hashing import text_hashes
from atomlink.stages.ingest.tables import UNNUMBERED, Tables, unit_of
from atomlink.storage import Location


def omop_tables(file: Location, settings: IngestSettings) -> Tables:
    codes, target, standing, maps_to, maps_to_value, synonyms, (child, parent), dropped = read_athena(
        file, settings.sources
    )
    ids, labels = codes["concept_id"].to_numpy(), codes["concept_name"]
    source, code, domain, concept_class = (
        codes[name].combine_chunks()
        for name in ("vocabulary_id", "concept_code", "domain_id", "concept_class_id")
    )
    del codes
    texts = pa.chunked_array([*labels.chunks, *synonyms["text"].chunks], pa.string())
    rows = np.append(np.arange(len(ids)), synonyms["row"].to_numpy())
    # The same in every download that has this name under this concept.
    hashes = np.concatenate([text_hashes(chunk, 0) for chunk in texts.chunks]) + ids[rows].astype(np.uint64)
    is_kept = np.zeros(len(rows), bool)
    is_kept[np.unique(hashes, return_index=True)[1]] = True
    is_kept &= pc.not_equal(texts, "").to_numpy()
    is_label, rows = np.flatnonzero(is_kept) < len(ids), rows[is_kept]

    sources, units = source.dictionary_encode(), unit_of(source, code)
    levels = np.array(
        [known_source(name).restriction_level for name in sources.dictionary.to_pylist()], np.int32
    )
    atoms = {
        "aui": pc.binary_join_element_wise("A", pa.array(hashes[is_kept]).cast(pa.string()), ""),
        "cui": pa.array(ids[target[rows]]).cast(pa.string()),
        "source": source.take(rows),
        "code": code.take(rows),
        "source_concept": units.take(rows),
        "term_type": pc.if_else(is_label, "PT", "SY"),
        "preferred": is_label,
        "restriction_level": levels[np.asarray(sources.indices)[rows]],
        "text": texts.filter(is_kept),
    }
    has_name = np.bincount(rows, minlength=len(ids)) > 0
    child, parent = np.divmod(np.unique(child.astype(np.int64) << 32 | parent), 1 << 32)
    child, parent = (end[has_name[child] & has_name[parent]] for end in (child, parent))
    details = [source, code, pa.nulls(len(ids), pa.string()), ids, standing, domain.take(target)]
    return Tables(
        pa.table(atoms, schema=UNNUMBERED),
        pa.table([source.take(child), units.take(child), units.take(parent)], schema=EDGES.schema),
        pa.table([*details, concept_class.take(target), labels, maps_to, maps_to_value], schema=CODES.schema),
        rows={file.name: {"read": len(rows) + dropped.total(), "dropped": dict(dropped)}},
        notes=[
            f"No CONCEPT_RELATIONSHIP.csv is beside {file.name}, so no code leads to its standard concept."
        ]
        * ("CONCEPT_RELATIONSHIP" not in companions(file)),
    )
