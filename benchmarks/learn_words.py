"""Make lib/atomlink/text/general_words.npz anew, from `open-large` and a general dictionary."""

import argparse
import re
from pathlib import Path

import numpy as np
from spellchecker import SpellChecker

from atomlink.text.general_words import FILE, GeneralWords, Standing
from harness import find_release, release_atoms

TAXONOMY = "NCBI"  # Its Latin names would make almost any letters look like a word.
USUAL = 200  # uses in the dictionary, whose rarest words have 50


def words_in(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", text.lower())


def open_words(data: Path) -> dict[str, Standing]:
    atoms = release_atoms(find_release(data, "open-large"))
    words = {word for atom in atoms if atom.source != TAXONOMY for word in words_in(atom.term)}
    english = SpellChecker().word_frequency.dictionary
    return dict.fromkeys(sorted(words), Standing.BIOMEDICAL) | {
        word: Standing.USUAL if uses >= USUAL else Standing.ENGLISH for word, uses in english.items()
    }


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("data", metavar="DATA_DIR", type=Path)
    learned = GeneralWords.learn(open_words(arguments.parse_args().data))
    # Steps between ascending hashes are small, and so compress.
    steps = np.diff(learned.hashes, prepend=np.uint32(0))
    np.savez_compressed(str(FILE), hash_steps=steps, standings=learned.standings, surprises=learned.surprises)
    print(f"{FILE}: {len(learned.hashes):,} words")


if __name__ == "__main__":
    main()
