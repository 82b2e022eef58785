"""Merging over characters, which a model may mark by their place in a word: `##ing`, `the</w>`."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vocabframe.learners.merging import learn_merges
from vocabframe.native.merge import Words

LETTERS = 4 * 0x110000
_LONGEST = 1024  # bytes in an entry's spelling, which only a long run or a repeat would pass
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


Learned = tuple[dict[str, Entry], list[tuple[str, str]]]  # the entries in order, and any merges


@dataclass(frozen=True)
class Spelling:
    """How a model spells its entries, and what none may spell."""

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
        numbers = np.full(LETTERS, len(alphabet), np.uint32)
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
