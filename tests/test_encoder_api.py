import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from atomlink import api

MODELS = Path(__file__).with_name("stored") / "version-2/lake/small/models"


def test_an_encoder_needs_no_lake_spark_or_tensorflow(tmp_path):
    folder = shutil.copytree(MODELS / "cnn-lstm", tmp_path / "model")
    code = (
        "import sys; sys.modules.update(tensorflow=None, pyspark=None, horovod=None)\n"
        "from atomlink import api\n"
        f"print(api.load_encoder({str(folder)!r}).encode(['renal cyst']).shape)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True, cwd=tmp_path) == "(1, 256)\n"


@pytest.mark.parametrize("model", ["cnn-lstm", "matcher"])
@pytest.mark.parametrize("column", [list, iter, np.array, pd.Series, pa.array])
def test_any_column_of_names_gives_unit_vectors_and_zeros_for_no_words(model, column):
    encoder = api.load_encoder(MODELS / model)
    vectors = encoder.encode(column(["Renal cysts", "?!", None, "gout"]))
    assert np.linalg.norm(vectors, axis=1) == pytest.approx([1, 0, 0, 1])
    assert vectors[0] == pytest.approx(encoder.encode("renal cyst"), abs=1e-6)
    assert encoder.encode([]).shape == (0, encoder.dimensions)


def test_names_are_cut_where_training_cut_them(tmp_path):
    folder = shutil.copytree(MODELS / "cnn-lstm", tmp_path / "model")
    card = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(card | {"name_words": 2}))
    short, long, other = api.load_encoder(folder).encode(["renal cyst", "renal cyst, acquired", "renal pain"])
    assert short @ other < short @ long == pytest.approx(1)


def test_what_is_no_encoder_or_no_name_is_refused(tmp_path):
    with pytest.raises(api.InputError, match="not a model folder"):
        api.load_encoder(tmp_path)
    with pytest.raises(api.InputError, match="without a subword encoder"):
        api.load_encoder(MODELS.parents[3] / "version-1/lake/small/models/cnn-lstm")
    for names in ([1.5], pd.DataFrame({"term": ["gout"]}), 7):
        with pytest.raises(api.InputError, match="list or column of texts"):
            api.load_encoder(MODELS / "cnn-lstm").encode(names)
