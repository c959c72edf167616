"""A catalog's names by their words, and its words by their trigrams. It needs no training."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from atomlink.matching.index.swaps import Swaps
from atomlink.numeric.arrays import Array, Ragged
from atomlink.numeric.compiled import kernel
from atomlink.numeric.hashing import HashIndex
from atomlink.text.names import Names, rarity, word_hashes
from atomlink.text.stems import kinds_of
from atomlink.text.word_likeness import LONGEST, TRIGRAMS, Spellings, likeness

MOST_WORDS = 32  # of a query's name, that are looked at
_SPELT_ALIKE = 6  # words that a word leads to beside itself
_LEAST_LIKENESS, _LEAST_IF_UNKNOWN = 0.4, 0.25
_POSTINGS_PER_WORD, _POSTINGS_PER_NAME = 4000, 4000
_OF_THE_QUERY = 0.75  # Leaving out a query's word costs more than bringing one of the name's own.
_SHORT_LIST = 6  # names that are scored in full, for each concept that is wanted
_LEVELS = 256
_UNSEEN_SEQUELS = 5
OF_TWO_KNOWN_WORDS = 0.7  # Their likeness counts for less, as neither is a slip for the other.


class Words(NamedTuple):
    """Some names, and what kernels need of each word of their vocabulary."""

    of_name: Ragged
    spellings: Spellings
    rarities: Array
    kinds: Array


class QueryWords(NamedTuple):
    words: Words  # with their rarities in the catalog
    places: Array  # in the catalog's vocabulary, or -1
    related: Ragged  # the catalog's words that each leads to, the likest first
    likeness: Array  # of each of those


class WordIndex(NamedTuple):
    words: Words
    by_hash: HashIndex
    postings: Ragged  # for each word its names, the lightest first
    weights: Array  # of each name: its words' rarities together
    surprises: Array  # of each word of each name, in 255ths: its rarity after the word before it
    by_trigram: Ragged  # for each trigram its words, the commonest first
    trigram_rarities: Array
    swaps: Swaps

    @classmethod
    def of(cls, names: Names, members: Ragged) -> "WordIndex":
        """Only the `members` of each concept can be found."""
        size, spellings = len(names.vocabulary), Spellings.of(names.vocabulary)
        uses = np.bincount(names.words.values, minlength=size)
        rarities = rarity(uses, len(names))
        weights = names.words.sums(rarities)
        surprises = _surprises(*names.words, uses)
        lightest = members.values[np.argsort(weights[members.values], kind="stable")]
        trigrams = Ragged(spellings.trigrams.astype(np.int32), spellings.offsets)
        trigram_uses = np.bincount(trigrams.values, np.repeat(uses, trigrams.lengths), TRIGRAMS)
        commonest = np.argsort(-uses, kind="stable")
        return cls(
            Words(names.words, spellings, rarities, kinds_of(names.vocabulary)),
            HashIndex.of(word_hashes(names.vocabulary), np.arange(size)),
            _inverted(names.words, lightest, size),
            weights,
            surprises,
            _inverted(trigrams, commonest[spellings.alphabets[commonest] != 0], TRIGRAMS),
            rarity(trigram_uses, len(names)),
            Swaps.learn(names.words, members, spellings.alphabets == 0),
        )

    def among(self, allowed: Array) -> "WordIndex":
        """With only these names' postings, so that the others do not use up a search's budget."""
        is_kept = allowed[self.postings.values]
        offsets = np.flatnonzero(is_kept).searchsorted(self.postings.offsets)
        return self._replace(postings=Ragged(self.postings.values[is_kept], offsets))

    def read(self, names: Names) -> QueryWords:
        size, spellings = len(names.vocabulary), Spellings.of(names.vocabulary)
        places = self.by_hash.find(word_hashes(names.vocabulary), 1).padded(1, -1)[:, 0]
        alike, scores = _spelt_alike(spellings, places, self.words.spellings, self.by_trigram)
        scores[places >= 0] *= OF_TWO_KNOWN_WORDS
        starts = self.swaps.partners.offsets[places]
        swaps = Ragged.spans(starts, (self.swaps.partners.offsets[places + 1] - starts) * (places >= 0))
        known, (spelt, column) = np.flatnonzero(places >= 0), np.nonzero(scores)
        word = np.concatenate([known, spelt, swaps.owners])
        other = np.concatenate(
            [places[known], alike[spelt, column], self.swaps.partners.values[swaps.values]]
        )
        score = np.concatenate(
            [np.ones(len(known)), scores[spelt, column], self.swaps.strengths[swaps.values]]
        )
        order = np.lexsort((-score, word))
        # An unknown word is as rare as the word that it is spelt most like, or else as rare as any.
        stand_in = np.where(places >= 0, places, alike[:, 0])
        rarities = np.append(self.words.rarities, np.float32(1))[stand_in]
        return QueryWords(
            Words(names.words, spellings, rarities, kinds_of(names.vocabulary)),
            places,
            Ragged.from_lengths(other[order].astype(np.int32), np.bincount(word, minlength=size)),
            score[order].astype(np.float32),
        )

    def search(self, queries: QueryWords, rows: Array, concept_of: Array, limit: int) -> tuple[Array, Array]:
        """For each of these rows: the best name of each of the best concepts (-1 for none), and its score."""
        return _search(queries, rows, self.words.of_name, self.postings, self.weights, concept_of, limit)


def _inverted(lists: Ragged, rows: Array, size: int) -> Ragged:
    """For each value, those of the `rows` that have it, in their given order."""
    cells = np.ones(len(lists.values), bool), lists.values, lists.offsets
    by_value = sparse.csr_array(cells, (len(lists.lengths), size))[rows].tocsc()
    by_value.sum_duplicates()
    return Ragged(rows.astype(np.int32)[by_value.indices], by_value.indptr.astype(np.int64))


@kernel
def _surprises(words: Array, offsets: Array, uses: Array) -> Array:
    """The later words of a set phrase add next to nothing. Pairs of words are counted by their hashes."""
    counts, surprises = np.zeros(min(8 * len(words) + 1, 1 << 25), np.int32), np.empty(len(words), np.uint8)
    scale = 255 / np.log(len(offsets) + 1)
    for is_counted in (False, True):
        for name in range(len(offsets) - 1):
            for at in range(offsets[name], offsets[name + 1]):
                chance = uses[words[at]] / (len(offsets) + 1)
                if at > offsets[name]:
                    slot = (words[at - 1] * 2654435761 + words[at] * 40503) % len(counts)
                    counts[slot] += not is_counted
                    chance = max(chance, (counts[slot] - 1) / (uses[words[at - 1]] + _UNSEEN_SEQUELS))
                surprises[at] = -np.log(min(chance, 1.0)) * scale
    return surprises


@kernel
def _keep_best(rows: Array, scores: Array, place: int, row: int, score: float) -> None:
    """Put a row into a list that is in order, in place of the one at `place`."""
    while place > 0 and scores[place - 1] < score:
        rows[place], scores[place] = rows[place - 1], scores[place - 1]
        place -= 1
    rows[place], scores[place] = row, score


@kernel
def _spelt_alike(
    ours: Spellings, places: Array, theirs: Spellings, by_trigram: Ragged
) -> tuple[Array, Array]:
    """For each of our words, the likest of those of theirs that share the most trigrams with it."""
    found = np.full((len(places), _SPELT_ALIKE), -1, np.int32)
    scores = np.zeros((len(places), _SPELT_ALIKE), np.float32)
    shared, touched = np.zeros(len(theirs.alphabets), np.uint8), np.empty(_POSTINGS_PER_WORD, np.int32)
    costs, (listed, bounds), their_offsets = np.empty(LONGEST + 1, np.int32), by_trigram, theirs.offsets
    own, shortness = np.empty(LONGEST, np.int32), np.empty(LONGEST, np.float32)
    for word in range(len(places)):
        start, count = ours.offsets[word], 0
        size = min(ours.offsets[word + 1] - start, LONGEST)
        if size < 3 or not ours.alphabets[word]:
            continue
        budget = _POSTINGS_PER_WORD
        for turn in range(size):  # The rarest first.
            trigram = ours.trigrams[start + turn]
            _keep_best(own, shortness, turn, trigram, bounds[trigram] - bounds[trigram + 1] + 0.0)
        for turn in range(size):
            trigram = own[turn]
            taken = min(bounds[trigram + 1] - bounds[trigram], budget // min(size - turn, 4))
            budget -= taken
            for at in range(bounds[trigram], bounds[trigram] + taken):
                touched[count] = listed[at]
                count += shared[listed[at]] == 0
                shared[listed[at]] += 1
        for other in touched[:count]:
            other_size = their_offsets[other + 1] - their_offsets[other]
            if shared[other] > 1 and 3 * shared[other] >= min(size, other_size) and other != places[word]:
                letters = theirs.letters[their_offsets[other] : their_offsets[other + 1]]
                score = likeness(ours.letters[start : start + size], letters, costs)
                score = max(score, 1.8 * min(shared[other], other_size) / (size + other_size))
                if score > max(_LEAST_LIKENESS if places[word] >= 0 else _LEAST_IF_UNKNOWN, scores[word, -1]):
                    _keep_best(found[word], scores[word], _SPELT_ALIKE - 1, other, score)
            shared[other] = 0
    return found, scores


@kernel
def _search(
    queries: QueryWords,
    rows: Array,
    their_words: Ragged,
    postings: Ragged,
    weights: Array,
    concept_of: Array,
    limit: int,
) -> tuple[Array, Array]:
    """A budget of postings, spent on the rarest words first, picks a short list. That is scored in full."""
    found, scores = np.full((len(rows), limit), -1, np.int64), np.zeros((len(rows), limit), np.float32)
    (words, offsets), rarities = queries.words.of_name, queries.words.rarities
    (related, related_offsets), alike = queries.related, queries.likeness
    (listed, bounds), (name_words, name_offsets) = postings, their_words
    # These are as long as the catalog, and all zero between two queries.
    shared, last_turn = np.zeros(len(weights), np.float32), np.zeros(len(weights), np.uint8)
    turn_of, gain_of = np.zeros(len(bounds), np.uint8), np.zeros(len(bounds), np.float32)
    touched, levels = np.empty(_POSTINGS_PER_NAME + 1, np.int32), np.empty(_POSTINGS_PER_NAME, np.int32)
    own, own_rarities = np.empty(MOST_WORDS, np.int32), np.empty(MOST_WORDS, np.float32)
    gains, names_at_level = np.zeros(MOST_WORDS + 1, np.float32), np.empty(_LEVELS + 1, np.int32)
    for query in range(len(rows)):
        size, weight = 0, 0.0
        for word in words[offsets[rows[query]] : offsets[rows[query] + 1]][:MOST_WORDS]:
            is_new = True
            for turn in range(size):
                is_new &= own[turn] != word
            if is_new:
                _keep_best(own, own_rarities, size, word, rarities[word])
                size, weight = size + 1, weight + rarities[word]

        budget, count = _POSTINGS_PER_NAME, 0
        for turn in range(size):
            allowance = budget // min(size - turn, 2)  # Half is kept for the commoner words.
            for at in range(related_offsets[own[turn]], related_offsets[own[turn] + 1]):
                word, gain = related[at], own_rarities[turn] * alike[at]
                if gain > gain_of[word]:
                    turn_of[word], gain_of[word] = turn + 1, gain
                taken = min(bounds[word + 1] - bounds[word], int(allowance * alike[at]))
                allowance, budget = allowance - taken, budget - taken
                for place in range(bounds[word], bounds[word] + taken):
                    name = listed[place]
                    touched[count] = name
                    count += last_turn[name] == 0
                    shared[name] += gain * (last_turn[name] <= turn)
                    last_turn[name] = turn + 1

        names_at_level[:] = 0
        for at in range(count):
            name = touched[at]
            estimate = shared[name] / (_OF_THE_QUERY * weight + (1 - _OF_THE_QUERY) * weights[name] + 1e-9)
            levels[at] = min(int(estimate * _LEVELS), _LEVELS)
            names_at_level[levels[at]] += 1
            shared[name], last_turn[name] = 0, 0
        lowest, room = _LEVELS, _SHORT_LIST * limit
        while lowest > 0 and room > names_at_level[lowest]:
            lowest, room = lowest - 1, room - names_at_level[lowest]

        best_names, best_scores = found[query], scores[query]
        for at in range(count):
            room -= levels[at] == lowest
            if levels[at] < lowest or (levels[at] == lowest and room < 0):
                continue
            name, score = touched[at], 0.0
            for place in range(name_offsets[name], name_offsets[name + 1]):
                word = name_words[place]
                gains[turn_of[word]] = max(gains[turn_of[word]], gain_of[word])
            for turn in range(size):
                score, gains[turn + 1] = score + gains[turn + 1], 0
            score /= _OF_THE_QUERY * weight + (1 - _OF_THE_QUERY) * weights[name] + 1e-9
            if score > best_scores[-1]:
                place = 0  # that of its concept's best name so far, or else the last
                while (
                    place < limit - 1
                    and best_names[place] >= 0
                    and concept_of[best_names[place]] != concept_of[name]
                ):
                    place += 1
                if score > best_scores[place]:
                    _keep_best(best_names, best_scores, place, name, score)
        for turn in range(size):
            for word in related[related_offsets[own[turn]] : related_offsets[own[turn] + 1]]:
                turn_of[word], gain_of[word] = 0, 0
    return found, scores
