"""Every way to cut every text, laid out so that NumPy searches many texts at once.

A node is a place in a text, its end included, and an edge is a piece between two nodes. Edges are
ordered by how far into their text they start, so one step of a search advances all texts by a
character. Costs are integers, so that the same path wins on every machine.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vocabframe.engine.threads import in_threads
from vocabframe.learners.candidates import NOTHING, Candidates, Flags, Floats, Indices, Ints

Longs = NDArray[np.int64]
Amounts = tuple[NDArray[Any], Floats]  # pieces, and something to add up for each

LONGEST_TEXT = 256  # characters, so that the depth at which a piece starts fits in a byte
UNIT = 1024  # the cost of one token
NEVER = 1 << 28  # more than any path costs
_BLOCK_NODES = 60_000  # few enough to stay in the processor's cache, and to number in 16 bits
_LOW_BITS = 24  # room for the number of an edge


@dataclass(frozen=True)
class Block:
    """Some texts, end to end, and what the search should make of them."""

    longest: Ints  # by node: the longest candidate that starts there
    steps: Ints  # by node: the cost of ending a piece there
    sizes: Indices  # by text: its nodes, which are one more than its characters
    weights: Floats  # by text: what a unit of its cost is worth
    counts: Floats

    @property
    def lasts(self) -> Indices:
        return np.cumsum(self.sizes) - 1

    @property
    def firsts(self) -> Indices:
        return np.cumsum(self.sizes) - self.sizes

    def divided(self) -> list["Block"]:
        firsts = np.append(self.firsts, len(self.steps))
        bounds = [*np.unique(firsts[:-1] // _BLOCK_NODES, return_index=True)[1], len(self.sizes)]
        parts = ((slice(firsts[a], firsts[b]), slice(a, b)) for a, b in pairwise(bounds))
        return [
            Block(self.longest[n], self.steps[n], self.sizes[t], self.weights[t], self.counts[t])
            for n, t in parts
        ]


def ranges(starts: Indices | Ints | int, sizes: Indices) -> Indices:
    """Ranges end to end: starts 5 and 0 with sizes 2 and 3 give 5 6 0 1 2."""
    found: Indices = np.repeat(starts + sizes - np.cumsum(sizes), sizes)
    found += np.arange(len(found))
    return found


def totals(measure: Callable[[Any], Amounts], parts: Sequence[Any], size: int) -> Floats:
    """By piece, the sum of its amounts in all the parts."""
    sums = np.zeros(size)
    for numbers, amounts in in_threads(measure, parts):
        np.add.at(sums, numbers, amounts)
    return sums


def chains(longest: Ints, shorter: Ints) -> Iterator[tuple[Indices, Ints]]:
    """(places, candidates): the longest at each place, then the next longest, and so on."""
    places, found = np.arange(len(longest)), longest
    while len(going := np.flatnonzero(found != NOTHING)):
        places, found = places.take(going), found.take(going)
        yield places, found
        found = shorter.take(found)


@dataclass(frozen=True)
class Lattice:
    """The edges of a block."""

    block: Block
    pieces: Indices
    start: Indices
    end: Indices
    ranks: Sequence[slice]  # the edges that start at each depth

    def costs(self, prices: Longs) -> Longs:
        """By edge, its piece's price and the step at its end."""
        return prices.take(self.pieces) + self.block.steps.take(self.end)

    def forward(self, costs: Longs) -> Longs:
        """By node, the least cost of reaching it, given the cost of each edge."""
        return self._least(costs, self.block.firsts, self.start, self.end, self.ranks)

    def backward(self, costs: Longs) -> Longs:
        """By node, the least cost from there to the end of its text."""
        return self._least(costs, self.block.lasts, self.end, self.start, self.ranks[::-1])

    def viterbi(self, costs: Longs) -> tuple[Longs, Indices, Indices]:
        """As `forward`, with the edges of the cheapest paths and the text of each.

        Ties go to the longer last piece, as in tokenizers.
        """
        # With the edge's number in the low bits, one minimum gives the cost and the winner.
        marked, low = costs << _LOW_BITS, (1 << _LOW_BITS) - 1
        marked += np.arange(len(costs))
        best = np.full(len(self.block.steps), NEVER << _LOW_BITS, np.int64)
        best[self.block.firsts] = low  # which is no edge
        for rank in self.ranks:
            np.minimum.at(best, self.end[rank], (best.take(self.start[rank]) & ~low) + marked[rank])

        edges, owners = [], []
        winners, texts = best.take(self.block.lasts) & low, np.arange(len(self.block.sizes))
        while len(texts):
            edges.append(winners)
            owners.append(texts)
            winners = best.take(self.start.take(winners)) & low
            going = winners != low
            texts, winners = texts[going], winners[going]
        return best >> _LOW_BITS, np.concatenate(edges), np.concatenate(owners)

    def packed(self) -> "Lattice":
        """The same in a third of the room."""
        start, end = np.array([self.start, self.end], np.uint16)
        return replace(self, pieces=self.pieces.astype(np.int32), start=start, end=end)

    def _least(
        self, costs: Longs, origins: Indices, tail: Indices, head: Indices, ranks: Sequence[slice]
    ) -> Longs:
        best = np.full(len(self.block.steps), NEVER, np.int64)
        best[origins] = 0
        for rank in ranks:
            np.minimum.at(best, head[rank], best.take(tail[rank]) + costs[rank])
        return best


class Inventory:
    """The pieces that a search may use: every character, and the chosen candidates.

    They are numbered afresh, which keeps the tables about them in the processor's cache.
    """

    def __init__(self, candidates: Candidates, chosen: Flags) -> None:
        usable = chosen | (candidates.widths > 0)
        usable[NOTHING] = True
        self.numbers: Indices = np.flatnonzero(usable)  # each piece's among the candidates
        self.lengths: Indices = candidates.lengths[usable].astype(np.intp)
        self.widths: Longs = candidates.widths[usable].astype(np.int64)
        # What a piece costs beyond its step: a character left out is spelled in bytes.
        self.prices: Longs = np.where(chosen[usable], 0, (self.widths - 1).clip(0) * UNIT)

        nearest = np.where(usable, np.arange(len(usable), dtype=np.int32), candidates.shorter)
        while not usable.take(nearest).all():
            nearest = nearest.take(nearest)
        # By candidate, the longest piece that it starts with.
        self._nearest = (np.cumsum(usable, dtype=np.int32) - 1).take(nearest)
        shorter = self._nearest.take(candidates.shorter[usable])
        found = chains(np.arange(len(shorter), dtype=np.int32), shorter)
        pieces, prefixes = map(np.concatenate, zip(*found, strict=True))
        # By piece, all the pieces that it starts with, end to end.
        self._prefixes = prefixes[np.argsort(pieces, kind="stable")].astype(np.intp)
        self._sizes = np.bincount(pieces)
        self._firsts = np.cumsum(self._sizes) - self._sizes

    def lay_out(self, block: Block) -> Lattice:
        depths = ranges(0, block.sizes).astype(np.uint8)  # only an end can wrap round
        nodes = np.argsort(depths, kind="stable")
        longest = self._nearest.take(block.longest.take(nodes)).astype(np.intp)
        sizes = self._sizes.take(longest)
        start = np.repeat(nodes, sizes)
        pieces = self._prefixes.take(ranges(self._firsts.take(longest), sizes))
        bounds = np.cumsum(sizes)[np.cumsum(np.bincount(depths)) - 1].tolist()
        ranks = [slice(*pair) for pair in pairwise([0, *bounds])]
        return Lattice(block, pieces, start, start + self.lengths.take(pieces), ranks)
