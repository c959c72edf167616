"""The subword encoder's features, from a release's tables and alike from a pair file's terms."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from atomlink.config import ContextKind
from atomlink.datasets.array_folders import map_record, write_record
from atomlink.datasets.node_cache import NodeCache, map_array
from atomlink.datasets.staged_names import atom_names, names_of
from atomlink.distributed.watchdog import heartbeat
from atomlink.formats.tabular.pair_files import CONTEXT_COLUMNS, Term
from atomlink.lake.release import Snapshot, read_words
from atomlink.model_store import ModelCard
from atomlink.models.subword.features import NAMES_COMPARED, NOTHING, Context, SubwordFeatures
from atomlink.models.subword.name_batches import NamePacker
from atomlink.models.subword.words import Shape
from atomlink.numeric.arrays import Array, Ragged
from atomlink.stages.features.bags import context_bags
from atomlink.text.names import Names
from atomlink.text.tokens import TOKENIZERS

# The columns of a pair file that hold each kind of relatives, by priority.
RELATIVES: dict[ContextKind, tuple[str, ...]] = {
    "group": ("group",),
    "hierarchy": ("parents", "children"),
    "hierarchy_synonyms": ("parents", "parent_synonyms", "children", "child_synonyms"),
}
_ARRAYS = ("concept_of", "source_of", "synonyms", "synonym_offsets", "relatives", "relative_offsets")


def of_names(names: Names, card: ModelCard, context: Context | None = None) -> SubwordFeatures:
    if context and "synonyms" not in card.model.context:
        context = context._replace(synonyms=None)
    return SubwordFeatures(
        NamePacker.of(names, Shape.of(card.model), card.name_words), card.context_words, context
    )


def of_atoms(
    atoms: Snapshot, features: Snapshot, vocabulary: Snapshot, card: ModelCard, cache: NodeCache
) -> SubwordFeatures:
    if not card.model.context:
        return of_names(atom_names(atoms, cache, card.stemming), card)
    kinds = [kind for kind in RELATIVES if kind in card.model.context]

    def write(folder: Path) -> None:
        own = atom_names(atoms, cache, card.stemming)
        tokens = names_of(pa.array(read_words(vocabulary), pa.string()), card.stemming)
        names = Names.joined([own, tokens])
        concept_of, relatives = _relatives(features, kinds, names.words.take(np.arange(len(own), len(names))))
        preferred = atoms.column("preferred").to_numpy(zero_copy_only=False)
        synonyms = own.distinct_by(concept_of, preferred, len(relatives.lengths)).head(NAMES_COMPARED)
        source_of = np.asarray(atoms.column("source").dictionary_encode().indices)
        write_record(folder / "names", names)
        for name, array in zip(_ARRAYS, (concept_of, source_of, *synonyms, *relatives), strict=True):
            np.save(folder / name, array)

    folder = cache.staged(features, [card.normaliser, f"{NAMES_COMPARED} names", *_ARRAYS, *kinds], write)
    concept_of, source_of, *lists = (map_array(folder / f"{name}.npy") for name in _ARRAYS)
    return of_names(
        map_record(folder / "names", Names),
        card,
        Context(concept_of, source_of, Ragged(*lists[:2]), Ragged(*lists[2:])),
    )


def of_terms(terms: Sequence[Term], card: ModelCard) -> SubwordFeatures:
    """The first of a term's synonyms is taken for its preferred name."""
    own = Names.of([term.text for term in terms], card.stemming)
    if not card.model.context:
        return of_names(own, card)
    contexts = [dict(zip(CONTEXT_COLUMNS, term.context, strict=True)) for term in terms]
    listed = [(*context["synonyms"], term.text) for term, context in zip(terms, contexts, strict=True)]
    synonyms = Names.of([name for names in listed for name in names], card.stemming)
    owners = np.repeat(np.arange(len(terms)), list(map(len, listed)))
    members = synonyms.distinct_by(owners, np.zeros(len(owners), bool), len(terms)).head(NAMES_COMPARED)
    columns = [column for kind in RELATIVES if kind in card.model.context for column in RELATIVES[kind]]
    tokenize = TOKENIZERS[card.tokenizer]
    tokens = pa.array(
        [[word for at in columns for name in context[at] for word in tokenize(name)] for context in contexts],
        pa.list_(pa.string()),
    )
    numbered = pc.list_flatten(tokens).dictionary_encode()
    bags = context_bags(
        [Ragged(np.asarray(numbered.indices), np.asarray(tokens.offsets))], card.context_words
    )
    names, first_token = (
        Names.joined([own, synonyms, Names.of(numbered.dictionary, card.stemming)]),
        len(own) + len(synonyms),
    )
    sources = pa.array([term.source or None for term in terms], pa.string()).dictionary_encode()
    context = Context(
        np.where([any(term.context) for term in terms], np.arange(len(terms)), NOTHING),
        np.asarray(sources.indices.fill_null(NOTHING)),
        Ragged(members.values + len(own), members.offsets),
        names.words.joined_rows(Ragged(bags.values + first_token, bags.offsets)),
    )
    return of_names(names, card, context)


def _relatives(features: Snapshot, kinds: Sequence[str], stems_of_token: Ragged) -> tuple[Array, Ragged]:
    """Each atom's source concept, and each of those's words."""
    limit = features.manifest.recipe.settings["context_words"]
    first_atom, number = np.zeros((2, features.manifest.counts["atoms"]), np.int32)
    firsts, bags = [], []
    for batch in features.batches(["atom_id", "context_id", *kinds]):
        heartbeat()
        first_atom[np.asarray(batch["atom_id"])] = np.asarray(batch["context_id"])
        contexts = batch.filter(pc.equal(batch["atom_id"], batch["context_id"]))
        none = Ragged.from_lengths(np.zeros(0, np.int32), np.zeros(len(contexts), int))
        lists = [none, *(Ragged.from_arrow(contexts[kind]) for kind in kinds)]
        firsts.append(np.asarray(contexts["atom_id"]))
        bags.append(stems_of_token.joined_rows(context_bags(lists, limit)))
    number[np.concatenate(firsts)] = np.arange(sum(map(len, firsts)))
    return number[first_atom], Ragged.concatenate(bags)
