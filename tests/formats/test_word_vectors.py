import gzip

import numpy as np
import pytest
from gensim.models.fasttext import FastText, save_facebook_model

from atomlink.errors import InputError
from atomlink.formats.word_vectors import read_word_vectors
from atomlink.storage import Location

VECTORS = {b"lung": [1, 2], "sjö".encode()[:-1]: [3, 4], b"Heart": [5, 6], b"unused": [7, 8]}
BINARY = b"4 2\n" + b"".join(
    word + b" " + np.float32(vector).tobytes() + b"\n" for word, vector in VECTORS.items()
)
LINES = b"".join(word + b" %d %d\n" % tuple(vector) for word, vector in VECTORS.items())


def read(tmp_path, content, words):
    (tmp_path / "bio_embedding").write_bytes(content)
    return read_word_vectors(Location.of(tmp_path / "bio_embedding"), words)


@pytest.mark.parametrize("content", [BINARY, gzip.compress(BINARY), b"4 2\n" + LINES, LINES])
def test_formats_are_told_by_content_and_a_cut_word_is_counted(tmp_path, content):
    found = read(tmp_path, content, ["heart", "liver", "lung"])
    assert found.vectors.tolist() == [[5, 6], [0, 0], [1, 2]]
    assert (found.found.tolist(), found.undecodable_words) == ([True, False, True], 1)


def test_a_fasttext_model_has_every_word(tmp_path):
    model = FastText([["lung", "cancer"]], vector_size=4, min_count=1, bucket=50)
    save_facebook_model(model, str(tmp_path / "model.bin"))
    found = read_word_vectors(Location.of(tmp_path / "model.bin"), ["lung", "lungs"])
    np.testing.assert_allclose(found.vectors, model.wv[["lung", "lungs"]], atol=1e-6)


@pytest.mark.parametrize("content", [b"", b"left,right\n", BINARY[:-9]])
def test_other_files_are_refused(tmp_path, content):
    with pytest.raises(InputError, match="bio_embedding is not a complete"):
        read(tmp_path, content, ["lung"])
