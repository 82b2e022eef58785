"""Parity-aware BPE: each merge is the commonest pair of the language that pays most.

What a language pays is the number of tokens in its translation of one text.
"""

from operator import attrgetter

import polars as pl

from vocabframe.learners import bpe
from vocabframe.learners.merging import Merge


class Language:
    def __init__(self, name: str, words: pl.DataFrame, parallel: pl.DataFrame) -> None:
        """From the pre-tokens (text, count) of its source and of its parallel text."""
        self.name, self.ran_out = name, False
        self.words, self.parallel = (bpe.open_pretokens(f, "count") for f in (words, parallel))
        self.cost = int((parallel["text"].str.len_bytes() * parallel["count"]).sum())


def learn_parity(languages: list[Language], limits: bpe.Limits) -> tuple[list[Merge], list[str]]:
    """The merges, and the language that each was chosen for. They are made in the `languages`."""
    dearest = _Dearest(languages, limits.min_count)
    return bpe.choose(dearest, limits, limits.merges), dearest.chosen


class _Dearest:
    """`Words` for the merge loop, which so chooses by one language and merges in all."""

    def __init__(self, languages: list[Language], min_count: int) -> None:
        self._holders, self._min_count = [languages] * 256, min_count
        self._open = list(languages)  # one whose pairs are used up gets none from later merges
        self.chosen: list[str] = []

    def take_commonest(self) -> tuple[int, int, int] | None:
        while self._open:
            self._turn = max(self._open, key=attrgetter("cost"))
            if (found := self._turn.words.take_commonest()) and found[2] >= self._min_count:
                return found
            self._turn.ran_out = True
            self._open.remove(self._turn)
        return None

    def merge(self, left: int, right: int, token: int) -> int:
        self.chosen.append(self._turn.name)
        saved, holders = 0, []
        # Most tokens are of one language, and a pair can only be where both its parts are.
        for language in min(self._holders[left], self._holders[right], key=len):
            own = language.words.merge(left, right, token)
            parallel = language.parallel.merge(left, right, token)
            saved, language.cost = saved + own, language.cost - parallel
            if own or parallel:
                holders.append(language)
        self._holders.append(holders)
        return saved
