import gzip
import tracemalloc
from codecs import BOM_UTF8

import numpy as np
import pytest
from gensim.models import KeyedVectors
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


@pytest.mark.parametrize(
    "content", [BINARY, gzip.compress(BINARY), b"4 2\n" + LINES, LINES, BOM_UTF8 + LINES]
)
def test_formats_are_told_by_content_and_a_cut_word_is_counted(tmp_path, content):
    found = read(tmp_path, content, ["heart", "liver", "lung"])
    assert found.vectors.tolist() == [[5, 6], [0, 0], [1, 2]]
    assert (found.found.tolist(), found.undecodable_words) == ([True, False, True], 1)


def test_a_large_file_is_streamed_and_gives_what_gensim_reads(tmp_path):
    written, file = KeyedVectors(200), tmp_path / "large"
    written.add_vectors([f"w{at}" for at in range(50_000)], np.random.default_rng(0).random((50_000, 200)))
    written.save_word2vec_format(str(file), binary=True)
    words = [f"w{at}" for at in range(0, 50_000, 97)]
    tracemalloc.start()
    found = read_word_vectors(Location.of(file), words)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(found.vectors, written[words])
    assert peak < file.stat().st_size / 4


def test_a_word_in_lower_case_wins_wherever_it_stands(tmp_path):
    found = read(tmp_path, b"ALS 1 1\nGout 2 2\nGOUT 3 3\nals 4 4\nAls 5 5\n", ["als", "gout"])
    assert found.vectors.tolist() == [[4, 4], [2, 2]]


def test_a_fasttext_model_has_every_word(tmp_path):
    model = FastText([["lung", "cancer"]], vector_size=4, min_count=1, bucket=50)
    save_facebook_model(model, str(tmp_path / "model.bin"))
    found = read_word_vectors(Location.of(tmp_path / "model.bin"), ["lung", "lungs"])
    np.testing.assert_allclose(found.vectors, model.wv[["lung", "lungs"]], atol=1e-6)


@pytest.mark.parametrize("content", [b"", b"left,right\n", BINARY[:-9], b"a 1 2\nlung 1\n"])
def test_other_files_are_refused(tmp_path, content):
    with pytest.raises(InputError, match="bio_embedding is not a complete"):
        read(tmp_path, content, ["lung"])
