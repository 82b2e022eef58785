"""Every way to cut every pre-token, laid out so that NumPy searches them all at once.

Pre-tokens of one length form a block, one to a column. A row of the block is a span (start, end)
and holds the candidate that each pre-token has there. Costs are integers, so that the same path
wins on every machine.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

Ints = NDArray[np.int32]
Indices = NDArray[np.intp]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
T = TypeVar("T")

LONGEST_SEGMENT = 16  # characters
UNIT = 1024  # the cost of one token
NEVER = 1 << 24  # the cost of a candidate that is not in the vocabulary
_BLOCK_CELLS = 1 << 19  # small enough to stay in the processor's cache
_LOW_BITS = 4  # room for a span's place among those with the same end


@dataclass(frozen=True)
class Spans:
    """The spans of a text of some length, by end and then by start."""

    length: int
    start: Indices
    end: Indices
    ending_at: tuple[tuple[int, int, slice], ...]  # end, earliest start, rows
    of_length: tuple[Indices, ...]  # rows of the spans of 1, 2, ... characters
    first_row: Indices  # by end
    place: Ints  # of each row among those with its end, as a column


@cache
def spans(length: int) -> Spans:
    pairs = [(s, e) for e in range(1, length + 1) for s in range(max(0, e - LONGEST_SEGMENT), e)]
    start, end = np.array(pairs, np.intp).T
    first = np.searchsorted(end, np.arange(length + 2))
    return Spans(
        length,
        start,
        end,
        tuple(
            (e, int(start[first[e]]), slice(first[e], first[e + 1])) for e in range(1, length + 1)
        ),
        tuple(np.flatnonzero(end - start == n + 1) for n in range(min(length, LONGEST_SEGMENT))),
        first,
        (np.arange(len(end)) - first[end]).astype(np.int32)[:, None],
    )


@dataclass(frozen=True)
class Block:
    """Pre-tokens of one length, and what the search should make of them."""

    spans: Spans
    candidates: Ints  # span by pre-token
    steps: Ints  # position by pre-token: the cost of ending a piece there
    weights: Floats  # what a unit of each pre-token's cost is worth
    counts: Floats


@dataclass(frozen=True)
class Paths:
    """One way through each pre-token of a block, as a list of pieces."""

    rows: Indices
    columns: Indices


def block_ranges(lengths: NDArray[np.int64]) -> Iterator[tuple[Spans, slice]]:
    """Divide pre-tokens that are sorted by length into blocks."""
    for length in np.unique(lengths).tolist():
        first, last = np.searchsorted(lengths, [length, length + 1]).tolist()
        width = _BLOCK_CELLS // len(spans(length).end)
        for start in range(first, last, width):
            yield spans(length), slice(start, min(start + width, last))


def total(measure: Callable[[T], tuple[Ints, Floats]], blocks: Sequence[T], size: int) -> Floats:
    """Sum the (candidates, amounts) that `measure` gives for each block, by candidate.

    Blocks are measured on all threads but added in order, so the floats come out the same.
    """
    sums = np.zeros(size)
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        for candidates, amounts in pool.map(measure, blocks):
            np.add.at(sums, candidates, amounts)
    return sums


def forward(shape: Spans, costs: Ints, steps: Ints) -> Ints:
    """The least cost of reaching each position."""
    best = np.zeros((shape.length + 1, costs.shape[1]), np.int32)
    for end, start, rows in shape.ending_at:
        np.minimum.reduce(costs[rows] + best[start:end], out=best[end])
        best[end] += steps[end]
    return best


def backward(shape: Spans, costs: Ints, steps: Ints) -> Ints:
    """The least cost from the end of a piece at each position on, that position's step included."""
    best = np.full((shape.length + 1, costs.shape[1]), NEVER, np.int32)
    best[-1] = 0
    for end, start, rows in reversed(shape.ending_at):
        best[end] += steps[end]
        np.minimum(best[start:end], costs[rows] + best[end], out=best[start:end])
    return best


def viterbi(shape: Spans, costs: Ints, steps: Ints) -> tuple[Ints, Paths]:
    """As `forward`, with the cheapest paths. Ties go to the longer last piece, as in tokenizers."""
    width = costs.shape[1]
    best = np.zeros((shape.length + 1, width), np.int32)
    choice = np.zeros_like(best)
    # With the span's place in the low bits, one minimum gives the cost and the winner; argmin
    # along this axis is many times slower.
    marked, low = (costs << _LOW_BITS) | shape.place, (1 << _LOW_BITS) - 1
    for end, start, rows in shape.ending_at:
        np.minimum.reduce(marked[rows] + best[start:end], out=choice[end])
        np.bitwise_and(choice[end], ~low, out=best[end])
        best[end] += steps[end] << _LOW_BITS

    found_rows, found_columns = [], []
    columns, at = np.arange(width), np.full(width, shape.length)
    while len(columns):
        taken = shape.first_row[at] + (choice.take(at * width + columns) & low)
        found_rows.append(taken)
        found_columns.append(columns)
        at = shape.start[taken]
        going = np.flatnonzero(at)
        columns, at = columns[going], at[going]
    return best >> _LOW_BITS, Paths(np.concatenate(found_rows), np.concatenate(found_columns))
