"""From counted words to the entries of a tokenizer's family: BPE, WordPiece, Unigram, WordLevel."""

from collections.abc import Collection, Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vocabframe.learners.letters import LETTERS, Entry, Learned, Spelling
from vocabframe.learners.unigram import learn_unigram
from vocabframe.settings.scanning import check_room
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.spelling import BYTE_OF_CHARACTER

_SPARE = 1.25  # WordPiece chooses among this many times the merges that it has room for
_text = pl.col("text")


def learn_entries(
    spec: TokenizerSpec,
    frames: Iterable[pl.DataFrame],
    size: int,
    kept: Collection[str] = (),
    min_count: int = 1,
    inner_forms: bool = False,
) -> Learned:
    """What fills a vocabulary of `size` beside the `kept` tokens, some of which may be among it.

    `frames` are all the words by rank, as `sampled` gives them. With `inner_forms` each
    character is an entry in every place of a word, and not only where the words have it.
    """
    model, spelling = spec.model, Spelling(spec.prefix, spec.suffix, markers_of(spec), min_count)
    seen, parts = np.zeros(LETTERS, np.uint64), []
    for frame in frames:
        words = frame.remove(_text.is_in(list(spelling.forbidden)))
        for part in words.iter_slices(2**16):
            letters, lengths = spelling.letters(part["text"])
            np.add.at(seen, letters, part["weight"].to_numpy().repeat(lengths))
        parts.append(words.filter("kept").drop("kept"))
    words = pl.concat(parts)
    if model.type == "WordLevel":
        check_room(size, len(kept), "markers")
        words = words.filter((pl.col("count") >= min_count) | (_text.str.len_chars() == 1))
        new = words.remove(_text.is_in(list(kept)))["text"].head(size - len(kept))
        return dict.fromkeys(new, Entry("word")), []

    if inner_forms and (spec.prefix or spec.suffix):
        # BERT's normalizer sets each Chinese character apart, so those never continue a word.
        characters = {chr(letter >> 2) for letter in np.flatnonzero(seen).tolist()}
        seen[spelling.in_every_place(c for c in characters if " " not in spec.normalize(c))] |= 1
    alphabet = _alphabet(spec, spelling, seen, words["weight"], size, kept)
    entries = dict.fromkeys(spelling.texts(alphabet), Entry("letter"))
    check_room(size, taken := len({*kept, *entries}), "alphabet and the markers")
    if model.type == "Unigram":
        forbidden = {*kept} - entries.keys() | {*spelling.forbidden}
        own = [text for text in entries if text not in forbidden]
        pieces = learn_unigram(
            words, len(own) + size - taken, alphabet=own, forbidden=forbidden, min_count=min_count
        )
        slabs = {True: "letter", False: "piece"}
        return {t: Entry(slabs[len(t) == 1], score=score) for t, score in pieces.iter_rows()}, []
    if model.type == "BPE":
        (merged, merges), _ = spelling.merge(words, alphabet, size - taken, kept)
        return entries | merged, merges
    # WordPiece needs no steps between letters and words, so only the most used merges stay.
    words = words.filter(_text.str.len_chars() <= model.max_word_length)  # a longer one is unknown
    (merged, _), uses = spelling.merge(words, alphabet, int((size - taken) * _SPARE), kept)
    ranked = sorted((text for text in merged if text not in kept), key=lambda text: -uses[text])
    spare = set(ranked[size - taken :])
    return entries | {text: entry for text, entry in merged.items() if text not in spare}, []


def markers_of(spec: TokenizerSpec) -> set[str]:
    """The tokens that do not stand for their spelling: added ones, the unk and `<0xE9>`."""
    bytes_ = (id for id in spec.byte_ids if spec.id_to_token[id].startswith("<0x"))
    return {
        spec.id_to_token[id] for id in {*spec.added_ids, *bytes_, spec.unk_id} if id is not None
    }


def _alphabet(
    spec: TokenizerSpec,
    spelling: Spelling,
    seen: NDArray[np.uint64],
    counts: pl.Series,
    size: int,
    kept: Collection[str],
) -> list[int]:
    """In the order of tokenizers' trainers, which breaks ties."""
    found = np.flatnonzero(seen).tolist()
    has_bytes = len(spec.byte_ids) == 256 and (spec.model.type == "BPE" or spec.unk_id is not None)
    if spec.byte_level:
        found += spelling.in_every_place(BYTE_OF_CHARACTER)
    elif has_bytes and not (spec.prefix or spec.suffix):
        # A letter must save about what the last other entry will. Bytes spell the rest, but
        # for the mark of a space, which decoders do not look for in bytes.
        room = max(size - len(kept), 0)
        least = counts[room] if room < len(counts) else 0
        saves = {n: int(seen[n]) * max(len(chr(n >> 2).encode()) - 1, 1) for n in found}
        best = sorted(found, key=lambda n: -saves[n])[: room * 3 // 4]
        found = [n for n in best if saves[n] >= least]
        marks = set("".join(spec.pretokens("a b"))) - set("ab ")
        needed = marks | {*kept} - {*spelling.forbidden}
        found += [ord(text) << 2 for text in needed if len(text) == 1]
    return sorted({*found, *(n & ~3 for n in found)}, key=lambda n: (n & 3, n))
