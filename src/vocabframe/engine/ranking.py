"""Puts counts in the order of the ranking, on disk if they do not fit in memory."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import polars as pl

from vocabframe.engine.budget import Budget, release_unused, size_of
from vocabframe.engine.store import Extent, SpillFile, compact
from vocabframe.vocabulary import rank

# Each call goes through the ranked counts again, in one frame or more.
Ranking = Callable[[], Iterator[pl.DataFrame]]
_Block = tuple[int, str, int, Extent]  # the first row's negated count and text, the size, the place


def rank_parts(parts: Iterable[pl.DataFrame], budget: Budget) -> Ranking:
    """Rank one frame or more that share no text. A type's rows by group may end up in several."""
    held: list[pl.DataFrame] = []
    blocks: list[_Block] = []
    size, runs = 0, None
    for part in parts:
        if held and size + size_of(part) > budget.size:
            runs = runs or SpillFile(budget.folder)
            blocks += _spill_run(pl.concat(held), runs, budget)
            held, size = [], 0
        held.append(part)
        size += size_of(part)
    release_unused()
    if runs is None:
        held = [part := pl.concat(held, rechunk=True)]  # which lets go of the pieces
        ranked = rank(part)
        return lambda: iter([ranked])
    blocks += _spill_run(pl.concat(held), runs, budget)
    del held, part
    merged = SpillFile(budget.folder)
    return partial(merged.read_all, merged.write_all(_merge_runs(blocks, runs, budget)))


def _spill_run(counts: pl.DataFrame, file: SpillFile, budget: Budget) -> Iterator[_Block]:
    """Write the counts ranked, in small blocks."""
    row = size_of(counts) // max(len(counts), 1) + 1
    rows = max(min(budget.size // 128, 2**20) // row, 256)
    ranked = rank(counts)
    firsts = ranked.gather_every(rows).select("count", "text").iter_rows()
    for (count, text), place in zip(firsts, file.write_all(ranked.iter_slices(rows)), strict=True):
        yield -count, text, row * rows, place


def _merge_runs(blocks: list[_Block], file: SpillFile, budget: Budget) -> Iterator[pl.DataFrame]:
    """Load blocks by their first rows. What ranks before the next block's first is final."""
    pool: list[pl.DataFrame] = []
    loaded = 0
    blocks.sort(key=lambda block: block[:2])  # a type by group may fill many
    frames = file.read_all(place for *_, place in blocks)
    for (negated, text, size, _), frame in zip(blocks, frames, strict=True):
        if loaded > budget.size // 4:
            ranked, count = _merged(pool), pl.col("count")
            before = (count > -negated) | ((count == -negated) & (pl.col("text") <= pl.lit(text)))
            final = ranked.select(before.sum()).item()
            yield ranked[:final]
            pool, loaded = [compact(ranked[final:])], 0
        pool.append(frame)
        loaded += size
    yield _merged(pool)
    file.close()


def _merged(blocks: list[pl.DataFrame]) -> pl.DataFrame:
    """`rank` for blocks that are each ranked. A stable sort finds such runs, and only merges."""
    keys = [name for name in ("count", "text", "group") if name in blocks[0].columns]
    descending = [name == "count" for name in keys]
    return pl.concat(blocks).sort(keys, descending=descending, maintain_order=True)
