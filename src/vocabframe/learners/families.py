"""From counted words to the entries of a tokenizer's family: BPE, WordPiece, Unigram, WordLevel."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vocabframe.learners.merging import learn_merges
from vocabframe.learners.unigram import learn_unigram
from vocabframe.native.merge import Words
from vocabframe.settings.scanning import check_room
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.spelling import BYTE_OF_CHARACTER

_LETTERS = 4 * 0x110000
_SPARE = 1.25  # WordPiece chooses among this many times the merges that it has room for
_LONGEST = 1024  # bytes in an entry's spelling, which only a long run or a repeat would pass
# A letter is a code point times four, with these bits if the model marks its place in a word.
_INNER, _LAST = 1, 2
# While merging, bytes that no text has stand for a word's two ends, and for a letter left to bytes.
_START, _END, _RARE = b"\xff", b"\xfe", b"\xfd"
_text = pl.col("text")


@dataclass(frozen=True)
class Entry:
    slab: str
    parts: tuple[str, str] | None = None
    pair_count: int | None = None
    score: float | None = None


Learned = tuple[dict[str, Entry], list[tuple[str, str]]]  # the entries in order, and any merges


@dataclass(frozen=True)
class Spelling:
    """How a model marks places in a word (`##ing`, `the</w>`), and what it cannot hold."""

    prefix: str
    suffix: str
    forbidden: Collection[str]
    min_count: int  # of a pair

    def letters(self, words: pl.Series) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
        """Those of all the words end to end, and each word's number of them."""
        lengths = words.str.len_chars().to_numpy().astype(np.int64)
        letters = np.frombuffer(words.str.join("").item().encode("utf-32-le"), "<u4") << 2
        if self.prefix:
            letters |= _INNER
            letters[lengths.cumsum() - lengths] ^= _INNER
        if self.suffix:
            letters[lengths.cumsum() - 1] |= _LAST
        return letters, lengths

    def in_every_place(self, characters: Iterable[str]) -> list[int]:
        places = {0, _INNER * bool(self.prefix)}
        places |= {place | _LAST for place in places if self.suffix}
        return [ord(character) << 2 | place for character in characters for place in places]

    def texts(self, letters: Iterable[int]) -> list[str]:
        return [self._text(self._spelled(letter)) for letter in letters]

    def merge(
        self, words: pl.DataFrame, alphabet: list[int], room: int, kept: Collection[str]
    ) -> tuple[Learned, dict[str, int]]:
        """Up to `room` entries beside those `kept`, and how often the merged words have each."""
        numbers = np.full(_LETTERS, len(alphabet), np.uint32)
        numbers[alphabet] = np.arange(len(alphabet))
        letters, lengths = self.letters(words["text"])
        opened = Words(numbers[letters], lengths, words["weight"], words["count"])
        del letters
        spellings = [*map(self._spelled, alphabet), _RARE]
        found = learn_merges(
            opened, spellings, min_count=self.min_count, max_length=_LONGEST, admits=self._admits
        )
        texts, entries, merges = dict(enumerate(self.texts(alphabet))), dict[str, Entry](), []
        while room and (merge := next(found, None)):
            text = texts[merge.token] = self._text(merge.spelling)
            merges.append((texts[merge.left], texts[merge.right]))
            room -= text not in entries and text not in kept
            entries.setdefault(text, Entry("merge", merges[-1], merge.pair_count))
        uses = opened.uses(len(texts) + 1).tolist()
        return (entries, list(dict.fromkeys(merges))), {t: uses[n] for n, t in texts.items()}

    def _spelled(self, letter: int) -> bytes:
        is_first = bool(self.prefix) and not letter & _INNER
        return _START * is_first + chr(letter >> 2).encode() + _END * bool(letter & _LAST)

    def _text(self, spelling: bytes) -> str:
        prefix = "" if spelling.startswith(_START) else self.prefix
        suffix = self.suffix if spelling.endswith(_END) else ""
        return prefix + spelling.strip(_START + _END).decode() + suffix

    def _admits(self, spelling: bytes) -> bool:
        """No entry may be taken for another, as a word that begins with ## would be."""
        if _RARE in spelling:
            return False
        text = self._text(spelling)
        return not (
            text in self.forbidden
            or (spelling.startswith(_START) and text.startswith(self.prefix))
            or (self.suffix and text.endswith(self.suffix) and not spelling.endswith(_END))
        )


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
    seen, parts = np.zeros(_LETTERS, np.uint64), []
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
