"""From counted words to the entries of each family: BPE, WordPiece, Unigram and WordLevel."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vocabframe.learners.merging import Merge, learn_merges
from vocabframe.learners.unigram import learn_unigram
from vocabframe.native.merge import open_words
from vocabframe.settings.scanning import check_room
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.spelling import BYTE_OF_CHARACTER
from vocabframe.tokenizer.words import WordTally

_LONGEST = 1024  # bytes in an entry's spelling, which only a long run or a repeat would pass
_SPARE = 1.25  # WordPiece chooses among this many times the merges that it has room for
# A letter is a code point times four, with these bits if the model marks its place in a word.
_INNER, _LAST = 1, 2
# While merging, bytes that no text has stand for a word's two ends, and for a letter left to bytes.
_START, _END, _RARE = b"\xff", b"\xfe", b"\xfd"


@dataclass(frozen=True)
class Entry:
    slab: str
    parts: tuple[str, str] | None = None
    pair_count: int | None = None
    score: float | None = None


@dataclass
class Learner:
    """Learns what fills a vocabulary of `size`, beside the tokens of `spec` that are `kept`."""

    spec: TokenizerSpec
    kept: Collection[str]
    size: int
    entries: dict[str, Entry] = field(default_factory=dict)  # in order; may also hold kept tokens
    merges: list[tuple[str, str]] = field(default_factory=list)

    def __post_init__(self) -> None:
        spec = self.spec
        self.falls_back = (
            not (spec.byte_level or spec.prefix or spec.suffix)
            and len(spec.byte_ids) == 256
            and (spec.model_type == "BPE" or spec.unk_id is not None)
        )
        bytes_ = (id for id in spec.byte_ids if spec.id_to_token[id].startswith("<0x"))
        ids = {*spec.added_ids, *bytes_, spec.unk_id}
        self.forbidden = {spec.id_to_token[id] for id in ids if id is not None}

    def learn(self, frames: Iterator[pl.DataFrame]) -> None:
        """`frames` are all the words by rank, as (text, weight, kept): see `sampled`."""
        seen, parts = np.zeros(4 * 0x110000, np.uint64), []
        for frame in frames:
            words = frame.filter(~pl.col("text").is_in(list(self.forbidden)))
            for part in words.iter_slices(2**16):
                letters, lengths = self._letters(part["text"])
                np.add.at(seen, letters, part["weight"].to_numpy().repeat(lengths))
            parts.append(words.filter("kept").select("text", count="weight"))
        words = pl.concat(parts)
        if self.spec.model_type == "WordLevel":
            check_room(self.size, len(self.kept), "markers")
            new = words["text"].filter(~words["text"].is_in(list(self.kept))).head(self._room())
            self.entries = dict.fromkeys(new, Entry("word"))
            return
        alphabet = self._alphabet(seen, words["count"])
        self.entries = dict.fromkeys(
            map(self._text, map(self._spelling, alphabet)), Entry("letter")
        )
        check_room(self.size, self.size - self._room(), "alphabet and the markers")
        if self.spec.model_type == "Unigram":
            self._score(words)
        elif self.spec.model_type == "WordPiece":
            self._choose_pieces(words, alphabet)
        else:
            self._merge(words, alphabet, self._room())

    def _room(self) -> int:
        return self.size - len({*self.kept, *self.entries})

    def _letters(self, words: pl.Series) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
        """Those of all the words end to end, and each word's number of them."""
        lengths = words.str.len_chars().to_numpy().astype(np.int64)
        letters = np.frombuffer(words.str.join("").item().encode("utf-32-le"), "<u4") << 2
        if self.spec.prefix:
            letters |= _INNER
            letters[lengths.cumsum() - lengths] ^= _INNER
        if self.spec.suffix:
            letters[lengths.cumsum() - 1] |= _LAST
        return letters, lengths

    def _alphabet(self, seen: NDArray[np.uint64], counts: pl.Series) -> list[int]:
        """In the order of tokenizers' trainers, which breaks ties."""
        spec, found = self.spec, np.flatnonzero(seen).tolist()
        if spec.byte_level:
            places = {0, _INNER * bool(spec.prefix)}
            places |= {place | _LAST for place in places if spec.suffix}
            found += [ord(byte) << 2 | place for byte in BYTE_OF_CHARACTER for place in places]
        elif self.falls_back:
            # A letter must save about what the last other entry will. Bytes spell the rest, but
            # for the mark of a space, which decoders do not look for in bytes.
            room = max(self.size - len(self.kept), 0)
            least = counts[room] if room < len(counts) else 0
            saves = {n: int(seen[n]) * max(len(chr(n >> 2).encode()) - 1, 1) for n in found}
            best = sorted(found, key=lambda n: -saves[n])[: room * 3 // 4]
            found = [n for n in best if saves[n] >= least]
            marks = set("".join(WordTally.of(spec, False).words_in("a b"))) - set("ab ")
            needed = marks | {*self.kept} - self.forbidden
            found += [ord(text) << 2 for text in needed if len(text) == 1]
        return sorted({*found, *(n & ~3 for n in found)}, key=lambda n: (n & 3, n))

    def _spelling(self, letter: int) -> bytes:
        is_first = bool(self.spec.prefix) and not letter & _INNER
        return _START * is_first + chr(letter >> 2).encode() + _END * bool(letter & _LAST)

    def _text(self, spelling: bytes) -> str:
        prefix = "" if spelling.startswith(_START) else self.spec.prefix
        suffix = self.spec.suffix if spelling.endswith(_END) else ""
        return prefix + spelling.strip(_START + _END).decode() + suffix

    def _admits(self, spelling: bytes) -> bool:
        """No entry may be taken for another, as a word that begins with ## would be."""
        if _RARE in spelling:
            return False
        text, spec = self._text(spelling), self.spec
        return not (
            text in self.forbidden
            or (spelling.startswith(_START) and text.startswith(spec.prefix))
            or (spec.suffix and text.endswith(spec.suffix) and not spelling.endswith(_END))
        )

    def _merge(self, words: pl.DataFrame, alphabet: list[int], room: int) -> Counter[str]:
        """Add up to `room` entries. Gives how often the merged words have each."""
        if self.spec.model_type == "WordPiece":  # a longer word is one unknown token
            most = self.spec.tokenizer.model.max_input_chars_per_word
            words = words.filter(pl.col("text").str.len_chars() <= most)
        numbers = np.full(4 * 0x110000, len(alphabet), np.uint32)
        numbers[alphabet] = np.arange(len(alphabet))
        letters, lengths = self._letters(words["text"])
        opened = open_words(numbers[letters], lengths, words["count"].to_numpy())
        del letters
        spellings = [*map(self._spelling, alphabet), _RARE]
        found = learn_merges(opened, spellings, max_length=_LONGEST, admits=self._admits)
        texts, uses = dict(enumerate(self.entries)), Counter[str]()
        merge: Merge | None
        while room and (merge := next(found, None)):
            text = texts[merge.token] = self._text(merge.spelling)
            parts = texts[merge.left], texts[merge.right]
            room -= text not in self.entries and text not in self.kept
            self.entries.setdefault(text, Entry("merge", parts, merge.pair_count))
            self.merges.append(parts)
            uses[text] += merge.saved
            for part in parts:
                uses[part] -= merge.saved
        self.merges = list(dict.fromkeys(self.merges))
        return uses

    def _choose_pieces(self, words: pl.DataFrame, alphabet: list[int]) -> None:
        """WordPiece needs no steps between letters and words, so the most used merges stay."""
        room, letters = self._room(), set(self.entries)
        uses = self._merge(words, alphabet, int(room * _SPARE))
        merged = (text for text in self.entries if text not in letters and text not in self.kept)
        for text in sorted(merged, key=lambda text: -uses[text])[room:]:
            del self.entries[text]
        self.merges = []

    def _score(self, words: pl.DataFrame) -> None:
        forbidden = {*self.kept} - self.entries.keys() | self.forbidden
        letters = [text for text in self.entries if text not in forbidden]
        size = len(letters) + self._room()
        pieces = learn_unigram(words, size, alphabet=letters, forbidden=forbidden)
        self.entries = {
            text: Entry("letter" if len(text) == 1 else "piece", score=score)
            for text, score in pieces.select("text", "score").iter_rows()
        }
