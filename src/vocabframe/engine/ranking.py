"""Puts counts in the order of the ranking, on disk if they do not fit in memory."""

from collections.abc import Iterable, Iterator

import polars as pl

from vocabframe.engine.budget import Budget, size_of
from vocabframe.engine.spill import Place, SpillFile
from vocabframe.engine.store import compact
from vocabframe.vocabulary import Ranking, rank

_Block = tuple[int, str, int, Place]  # the first row's negated count and text, the size, the place


def rank_parts(parts: Iterable[pl.DataFrame], budget: Budget) -> Ranking:
    """Rank one frame or more that share no text."""
    held: list[pl.DataFrame] = []
    size, runs = 0, None
    for part in parts:
        if held and size + size_of(part) > budget.size:
            runs = runs or _Runs(budget)
            runs.add(pl.concat(held))
            held, size = [], 0
        held.append(part)
        size += size_of(part)
    if runs is None:
        ranked = rank(pl.concat(held))
        return lambda: iter([ranked])
    runs.add(pl.concat(held))
    del held, part
    merged = SpillFile(budget.folder)
    places = [merged.write(frame) for frame in runs.merge()]
    return lambda: map(merged.read, places)


class _Runs:
    """Sorted runs on disk, each in small blocks whose first rows are remembered."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._file = SpillFile(budget.folder)
        self._blocks: list[_Block] = []

    def add(self, counts: pl.DataFrame) -> None:
        row = size_of(counts) // max(len(counts), 1) + 1
        rows = max(min(self._budget.size // 256, 2**20) // row, 256)
        for block in rank(counts).iter_slices(rows):
            first = -block["count"][0], block["text"][0]
            self._blocks.append((*first, row * len(block), self._file.write(block)))

    def merge(self) -> Iterator[pl.DataFrame]:
        """Load blocks by their first rows. What ranks before the next block's first is final."""
        pool: list[pl.DataFrame] = []
        loaded = 0
        for negated, text, size, place in sorted(self._blocks):
            if loaded > self._budget.size // 4:
                ranked, count = rank(pl.concat(pool)), pl.col("count")
                before = (count > -negated) | (
                    (count == -negated) & (pl.col("text") < pl.lit(text))
                )
                final = ranked.select(before.sum()).item()
                yield ranked[:final]
                pool, loaded = [compact(ranked[final:])], 0
            pool.append(self._file.read(place))
            loaded += size
        yield rank(pl.concat(pool))
        self._file.close()
