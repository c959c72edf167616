import json
import shutil
from collections import defaultdict

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from atomlink import api
from atomlink.datasets.node_cache import NodeCache
from atomlink.distributed.ranks import Ranks
from atomlink.model_store import load_model
from atomlink.scoring.batch_scorer import BatchScorer
from atomlink.scoring.pair_scorer import NetworkScorer
from atomlink.storage import Location
from meanings import APART, SAME_KEY
from rank_jobs import plan
from releases import rows, vectors_for

PAIRS = [
    ("organ1 illness2", "illness2 of the organ1"),
    ("organ1 illness2", "organ1 illness2 unheard-of"),
    ("(*)", "organ3"),
]


def scores(model_dir, folder, pairs):
    (folder / "pairs.tsv").write_text("".join("\t".join(pair) + "\n" for pair in pairs))
    return [score for *_, score in api.score(model_dir, folder / "pairs.tsv")]


def test_a_score_does_not_depend_on_batch_padding_or_order(model_dir, tmp_path):
    alone = [score for pair in PAIRS for score in scores(model_dir, tmp_path, [pair])]
    long_names = [(" ".join(f"organ{n}" for n in range(length)), "novel") for length in range(1, 40)]
    swapped = scores(model_dir, tmp_path, [*long_names, *(pair[::-1] for pair in PAIRS)])[-3:]
    assert swapped == pytest.approx(alone, abs=2e-6)
    assert len(set(alone)) == 3
    assert min(alone[:2]) > 1e-4  # Far enough above the tolerance for the comparison to mean something.


def test_names_of_punctuation_alone_match_nothing(model_dir, tmp_path):
    assert scores(model_dir, tmp_path, [("(*)", "?!")]) == [0]


def test_contradictory_names_stay_below_the_threshold(model_dir, tmp_path):
    found = scores(model_dir, tmp_path, [("left", "right"), *APART, *SAME_KEY])
    assert (
        max(found[: len(APART)])
        < load_model(Location.of(model_dir)).card.threshold
        < min(found[len(APART) :])
    )


@pytest.mark.parametrize("subwords", [True, False])
def test_a_reloaded_model_scores_the_same_from_a_file_with_context(subwords, lake, quick, tmp_path):
    job, settings = plan(lake, tmp_path / "model", quick | {"train.epochs": 1, "model.subwords": subwords})
    run = job.trainer(Ranks(), settings.workers)
    run.finish()
    pairs = [row for row in rows(lake, "small", "pairs") if row["left_fold"] == 0]
    left, right, labels = (np.array([row[key] for row in pairs]) for key in ("left_id", "right_id", "label"))
    if subwords:
        scorer = NetworkScorer(load_model(job.out))
        in_memory = scorer.of_atoms(job.tables, NodeCache.of(settings.workers))(left, right)
    else:
        step = run.train_step
        in_memory = BatchScorer(step.encoder, run.features).scores(left, right, step.vectors)

    atoms = sorted(rows(lake, "small", "atoms"), key=lambda row: row["atom_id"])
    names, parents, children = defaultdict(list), defaultdict(list), defaultdict(list)
    for atom in atoms:
        names[atom["source_concept"]].append(atom["text"])
    for edge in rows(lake, "small", "edges"):
        parents[edge["child"]].append(names[edge["parent"]][0])
        children[edge["parent"]].append(names[edge["child"]][0])

    def cells(atom):
        concept = atom["source_concept"]
        context = names[concept], parents[concept], children[concept], parents[concept] or names[concept]
        return [atom["text"], *map("|".join, context), atom["source"]]

    header = [
        side + column
        for side in ("left", "right")
        for column in ("", "_synonyms", "_parents", "_children", "_group", "_source")
    ]
    table = [header, *([*cells(atoms[a]), *cells(atoms[b])] for a, b in zip(left, right, strict=True))]
    moved = shutil.move(tmp_path / "model", tmp_path / "moved")
    assert scores(moved, tmp_path, table) == pytest.approx(in_memory, abs=2e-6)
    figures = api.evaluate(moved, lake=lake, settings=quick)
    assert figures["average_precision"] == pytest.approx(average_precision_score(labels, in_memory), abs=1e-4)
    assert figures["tp"] == ((in_memory >= figures["threshold"]) & (labels == 1)).sum()


def test_evaluating_a_file_counts_every_row_and_warns_without_context(word_model_dir, tmp_path, capfd):
    (tmp_path / "pairs.csv").write_text("a,a,1\nb,B,1\nc,c,0\na,b,0\norgan1,viscus1,1\nx y,y z,0\n")
    figures = api.evaluate(word_model_dir, pairs=tmp_path / "pairs.csv")
    assert (figures["tp"] + figures["fn"], figures["fp"] + figures["tn"]) == (3, 3)
    assert [figures["baselines"]["equal_strings"][key] for key in ("tp", "fp", "fn", "tn")] == [2, 1, 1, 2]
    assert figures["slices"]["homonyms"]["pairs"] == 3
    assert "This model uses context" in capfd.readouterr().err


def test_another_vocabulary_is_mapped_by_word(word_model_dir):
    model = load_model(Location.of(word_model_dir))
    mapped = vectors_for(model, ["aardvark", "organ7"])
    assert mapped[1].tolist() == model.vectors[model.words.index("organ7")].tolist()
    assert np.abs(mapped[0]).max() > 0


def test_damaged_and_newer_models_are_refused(model_dir, tmp_path):
    copy = shutil.copytree(model_dir, tmp_path / "model")
    card = json.loads((copy / "model.json").read_text())
    np.savez(copy / card["arrays"], vocabulary=np.array([print], object))
    with pytest.raises(api.InputError, match="missing or damaged"):
        load_model(Location.of(copy))
    (copy / "model.json").write_text(json.dumps(card | {"format_version": 99}))
    with pytest.raises(api.InputError, match="format version 99"):
        load_model(Location.of(copy))
