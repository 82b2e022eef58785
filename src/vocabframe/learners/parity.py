"""Parity-aware BPE: each merge is the commonest pair of the language that pays most.

What a language pays is the number of tokens in its translation of one text.
"""

from operator import attrgetter

import polars as pl

from vocabframe.counts.counts import Counts
from vocabframe.learners import bpe


def learn_parity(
    rows: pl.DataFrame, counts: Counts, limits: bpe.Limits
) -> tuple[pl.DataFrame, list[dict[str, object]]]:
    """The entries, and how each language fared. `rows` are (language, parallel, text, count)."""
    dearest = _Dearest([_Language(each, limits) for each in rows.partition_by("language")])
    merges, chosen = bpe.choose(dearest, limits, limits.merges), dearest.chosen
    return bpe.as_entries(merges, counts.batches(), language=chosen), [
        {"language": e.name, "tokens": e.cost, "merges": chosen.count(e.name), "ran_out": e.ran_out}
        for e in dearest.languages
    ]


class _Language:
    def __init__(self, rows: pl.DataFrame, limits: bpe.Limits) -> None:
        self.name, self.ran_out = rows["language"][0], False
        rows = rows.with_columns(weight="count")
        words, parallel = rows.filter(parallel=False), rows.filter("parallel")
        self.words, self.parallel = (bpe.open_pretokens(each, limits) for each in (words, parallel))
        self.cost = int((parallel["text"].str.len_bytes() * parallel["count"]).sum())


class _Dearest:
    """Words for the merge loop, which so chooses by one language and merges in all."""

    def __init__(self, languages: list[_Language]) -> None:
        self.languages, self._holders = languages, [languages] * 256
        self.chosen: list[str] = []  # the language of each merge

    def take_commonest(self, min_count: int) -> tuple[int, int, int] | None:
        while left := [language for language in self.languages if not language.ran_out]:
            self._turn = max(left, key=attrgetter("cost"))
            if found := self._turn.words.take_commonest(min_count):
                return found
            self._turn.ran_out = True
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
