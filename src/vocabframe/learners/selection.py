"""Choose the segments: add those that would gain most, drop those that would lose least.

What counts is the next text, not this one. So, as in Kneser-Ney smoothing, each segment gives up
some of its uses, and they go to the shorter segments that would spell it. A phrase seen once is
then worth nothing, and a character seen only inside longer segments is worth keeping.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from vocabframe.engine.threads import in_threads
from vocabframe.learners import lattice
from vocabframe.learners.candidates import NOTHING, Candidates, Flags, Floats, Indices, Ints
from vocabframe.learners.lattice import NEVER, UNIT, Block, Inventory, Lattice, Longs

GROWTH = (0.55, 0.4, 0.24, 0.1)  # added in each round, as a share of the wanted size
SHRINK = 0.8  # kept by one pruning: two segments that stand in for each other must not both go
DISCOUNT = 1.0  # the uses that each segment gives up
_LOG2 = np.array([n.bit_length() - 1 for n in range(lattice.LONGEST_TEXT + 1)])

# Candidates, the cost that each saves, and in how many uses.
Worth = tuple[Indices | Ints, Floats, Floats]


def once(counts: Floats) -> float:
    """The count of a type seen once: above 1 in a thinned, weighted or repeated corpus.

    It shows as a count that a great many types share, while few have the count below.
    """
    values, types = np.unique(counts, return_counts=True)
    commonest = float(values[types.argmax()])
    below = types[(values < commonest) & (values >= commonest - 1)].sum()
    return commonest if types.max() >= max(500, 10 * below) else 1.0


def spellings(candidates: Candidates, chosen: Flags) -> list[Block]:
    """The uses that the chosen segments give up: each is a text, to be spelled with the others."""
    segments = np.flatnonzero(chosen & (candidates.lengths > 1))
    sizes = candidates.lengths[segments].astype(np.intp) + 1
    longest = candidates.longest[lattice.ranges(candidates.offsets[segments], sizes)]
    room = np.repeat(sizes - 1, sizes) - lattice.ranges(0, sizes).clip(1)  # none for the whole
    steps, uses = np.full(len(longest), UNIT, np.int32), np.full(len(sizes), DISCOUNT)
    return Block(candidates.within(longest, room), steps, sizes, uses, uses).divided()


@dataclass(frozen=True)
class Search:
    blocks: Sequence[Block]
    candidates: Candidates

    def select(self, size: int) -> Flags:
        """The `size` candidates that make the total cost least, or fewer if no more would help."""
        # It starts from the pieces used most when there is no limit. ASCII has its place already.
        uses = _worth(partial(_greedy, self.candidates), self.blocks, len(self.candidates))
        chosen = _best(uses, self.candidates.widths != 1, size)
        for share in GROWTH:
            chosen = self.prune(self.grow(chosen, size + int(size * share) + 1), size)
        return self.fill(chosen, size)

    def grow(self, chosen: Flags, size: int) -> Flags:
        measure = partial(_gains, self.candidates, Inventory(self.candidates, chosen))
        gains = _worth(measure, [*self.blocks, *spellings(self.candidates, chosen)], len(chosen))
        return chosen | _best(gains, ~chosen, size - int(chosen.sum()))

    def prune(self, chosen: Flags, size: int) -> Flags:
        """Drop what is unused, and the least needed of the rest until `size` are left."""
        while True:
            keep = max(size, int(chosen.sum() * SHRINK))
            chosen = _best(self._losses(chosen), chosen, keep)
            if chosen.sum() <= size:
                return chosen

    def fill(self, chosen: Flags, size: int) -> Flags:
        """Grow to `size` if possible. In a small corpus, most of what is added goes unused."""
        while chosen.sum() < size:
            grown = self.grow(chosen, size)
            if grown.sum() in (size, chosen.sum()):
                return grown
            chosen = self.prune(grown, size)
        return chosen

    def _losses(self, chosen: Flags) -> Floats:
        pieces, spelled = Inventory(self.candidates, chosen), spellings(self.candidates, chosen)
        without = (pieces.widths - 1) * UNIT
        if spelled:
            costs = in_threads(partial(_costs, pieces), spelled)
            without[pieces.lengths > 1] = np.concatenate(list(costs)) - UNIT
        measure, losses = partial(_losses, pieces, without), np.zeros(len(chosen))
        losses[pieces.numbers] = _worth(measure, [*self.blocks, *spelled], len(without))

        # Rules of many lengths all stand in for each other, and would all go at once. So the
        # better half of each family is safe until the next pruning.
        used = np.flatnonzero(chosen & (losses > 0))
        families = self.candidates.families(used)
        sizes, ranked = np.bincount(families), used[np.lexsort((-losses[used], families))]
        losses[ranked[lattice.ranges(0, sizes) < np.repeat(sizes // 2, sizes)]] = np.inf
        return losses


def _worth(measure: Callable[[Block], Worth], blocks: Sequence[Block], size: int) -> Floats:
    """By number, what its uses save once discounted. Only the unused are worth nothing."""
    saved, uses = np.zeros(size), np.zeros(size)
    for numbers, amounts, counts in in_threads(measure, blocks):
        np.add.at(saved, numbers, amounts)
        np.add.at(uses, numbers, counts)
    used = np.flatnonzero(uses)
    saved[used] = np.maximum(saved[used] * (1 - DISCOUNT / uses[used]), 1e-9)
    return saved


def _best(values: Floats, among: Flags, count: int) -> Flags:
    """Up to `count` of the greatest values above zero. Ties go to the shorter candidate."""
    numbers: Indices = np.flatnonzero(among & (values > 0))
    best = np.zeros_like(among)
    best[numbers[np.argsort(-values[numbers], kind="stable")[:count]]] = True
    return best


def _greedy(candidates: Candidates, block: Block) -> Worth:
    """The pieces of the longest match that makes every cut which pays for itself."""
    stops = np.union1d(np.flatnonzero(block.steps < 0), block.lasts)
    found, at, texts = [], block.firsts, np.arange(len(block.sizes))
    while len(texts):
        room = stops[np.searchsorted(stops, at, "right")] - at
        pieces = candidates.within(block.longest[at], room)
        found.append((pieces, block.weights[texts], block.counts[texts]))
        at = at + candidates.lengths[pieces]
        going = block.longest[at] != NOTHING
        at, texts = at[going], texts[going]
    numbers, weights, counts = map(np.concatenate, zip(*found, strict=True))
    return numbers, weights, counts


def _costs(pieces: Inventory, block: Block) -> Longs:
    laid = pieces.lay_out(block)
    return laid.forward(laid.costs(pieces.prices))[block.lasts]


def _gains(candidates: Candidates, pieces: Inventory, block: Block) -> Worth:
    """The cost that each candidate would save if it alone were added."""
    laid = pieces.lay_out(block)
    costs = laid.costs(pieces.prices)
    before, after = laid.forward(costs), laid.backward(costs) + block.steps
    left = np.repeat(before[block.lasts], block.sizes) - before
    found = []
    for nodes, numbers in lattice.chains(block.longest, candidates.shorter):
        saved = left.take(nodes) - after.take(nodes + candidates.lengths.take(numbers))
        some = np.flatnonzero(saved > 0)
        found.append((nodes.take(some), numbers.take(some), saved.take(some)))
    nodes, numbers, saved = map(np.concatenate, zip(*found, strict=True))
    texts = np.repeat(np.arange(len(block.sizes)), block.sizes)[nodes]
    return numbers, saved * block.weights[texts], block.counts[texts]


def _losses(pieces: Inventory, without: Longs, block: Block) -> Worth:
    """The cost that each segment in use would add if it alone were dropped.

    Every path covers a piece's first character with exactly one edge, so the best path without
    the piece is the best through any other edge over that character. `without` is what it costs
    more to spell each segment with others.
    """
    laid = pieces.lay_out(block)
    costs = laid.costs(pieces.prices)
    before, edges, texts = laid.viterbi(costs)
    behind = before - np.repeat(before[block.lasts], block.sizes)
    extra = behind.take(laid.start) + costs + laid.backward(costs).take(laid.end)
    used = laid.pieces[edges]
    extra[edges] = np.where(pieces.lengths[used] == 1, without[used], NEVER)
    lost = _least_over(laid, extra)[laid.start[edges]]

    # In a run, a piece can move along at no cost, which would make it seem to be of no use.
    # Its true loss lies between that and being spelled with others.
    extra[edges] = NEVER
    ties, free = np.flatnonzero(extra == 0), np.flatnonzero(lost == 0)
    elsewhere = np.searchsorted(block.lasts, laid.start[ties]) << 32 | laid.pieces[ties]
    moved = free[np.isin(texts[free] << 32 | used[free], elsewhere)]
    lost[moved] = without[used[moved]] // 2
    return used, lost * block.weights[texts], block.counts[texts]


def _least_over(laid: Lattice, values: Longs) -> Longs:
    """By node, the least value among the edges over the character there."""
    # An edge is two stretches whose length is a power of two, and each of those is two halves.
    levels = _LOG2.take(laid.end - laid.start)
    least = np.full((levels.max() + 1, len(laid.block.steps)), NEVER, np.int64)
    rows = levels * least.shape[1]
    np.minimum.at(least.ravel(), rows + laid.start, values)
    np.minimum.at(least.ravel(), rows + laid.end - (1 << levels), values)
    for level in reversed(range(len(least) - 1)):
        halves, whole, half = least[level], least[level + 1], 1 << level
        np.minimum(halves, whole, out=halves)
        np.minimum(halves[half:], whole[:-half], out=halves[half:])
    found: Longs = least[0]
    return found
