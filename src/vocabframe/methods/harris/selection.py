"""Choose the segments: add those that would gain most, drop those that would lose least."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from vocabframe.methods.harris import lattice
from vocabframe.methods.harris.candidates import NOTHING, Candidates
from vocabframe.methods.harris.lattice import NEVER, UNIT, Block, Flags, Floats, Indices, Ints

GROWTH = (0.6, 0.4, 0.3, 0.1)  # added in each round, as a share of the wanted size
SHRINK = 0.8  # kept by one pruning: two segments that stand in for each other must not both go


def select(blocks: Sequence[Block], candidates: Candidates, size: int) -> Flags:
    """The `size` candidates that make the total cost least, or fewer if no more would help."""
    search = _Search(blocks, candidates)
    chosen = search.seed(size)
    for share in GROWTH:
        chosen = search.prune(search.grow(chosen, size + int(size * share) + 1), size)
    return search.fill(chosen, size)


def resize(blocks: Sequence[Block], candidates: Candidates, chosen: Flags, size: int) -> Flags:
    """Bring a choice that is near `size` to that size."""
    search = _Search(blocks, candidates)
    return search.fill(search.prune(chosen, size), size)


def prices(candidates: Candidates, chosen: Flags) -> Ints:
    """What each candidate costs beyond its step: a character left out is spelled in bytes."""
    spelled = np.where(candidates.widths > 0, (candidates.widths - 1) * UNIT, NEVER)
    return np.where(chosen, 0, spelled).astype(np.int32)


@dataclass(frozen=True)
class _Search:
    blocks: Sequence[Block]
    candidates: Candidates

    def seed(self, size: int) -> Flags:
        """The pieces used most when there is no limit."""
        anything = np.arange(len(self.candidates)) != NOTHING
        uses = self._total(partial(_uses, prices(self.candidates, anything)))
        return _best(uses, self.candidates.widths != 1, size)  # ASCII has its place already

    def grow(self, chosen: Flags, size: int) -> Flags:
        gains = self._total(partial(_gains, prices(self.candidates, chosen)))
        gains[NOTHING] = 0
        return chosen | _best(gains, ~chosen, size - int(chosen.sum()))

    def prune(self, chosen: Flags, size: int) -> Flags:
        """Drop what is unused, and the least needed of the rest until `size` are left."""
        without = prices(self.candidates, np.zeros_like(chosen))
        while True:
            measure = partial(_losses, prices(self.candidates, chosen), without)
            keep = max(size, int(chosen.sum() * SHRINK))
            chosen = _best(self._total(measure), chosen, keep)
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

    def _total(self, measure: Callable[[Block], tuple[Ints, Floats]]) -> Floats:
        return lattice.total(measure, self.blocks, len(self.candidates))


def _best(values: Floats, among: Flags, count: int) -> Flags:
    """Up to `count` of the greatest values above zero. Ties go to the shorter candidate."""
    numbers: Indices = np.flatnonzero(among & (values > 0))
    best = np.zeros_like(among)
    best[numbers[np.argsort(-values[numbers], kind="stable")[:count]]] = True
    return best


def _uses(price: Ints, block: Block) -> tuple[Ints, Floats]:
    _, paths = lattice.viterbi(block.spans, price.take(block.candidates), block.steps)
    return block.candidates[paths.rows, paths.columns], block.weights[paths.columns]


def _gains(price: Ints, block: Block) -> tuple[Ints, Floats]:
    """The cost that each candidate would save if it alone were added."""
    shape, costs = block.spans, price.take(block.candidates)
    before = lattice.forward(shape, costs, block.steps)
    after = lattice.backward(shape, costs, block.steps)
    saved = ((before[-1] - before)[shape.start] - after[shape.end]).ravel()
    cells = np.flatnonzero(saved > 0)
    return block.candidates.take(cells), saved[cells] * block.weights[cells % len(block.weights)]


def _losses(price: Ints, without: Ints, block: Block) -> tuple[Ints, Floats]:
    """The cost that each segment in use would add if it alone were dropped, and a little more.

    Every path covers a piece's first character with exactly one span, so the best path without
    the piece is the best through any other span over that character.
    """
    shape, costs = block.spans, price.take(block.candidates)
    before, paths = lattice.viterbi(shape, costs, block.steps)
    after = lattice.backward(shape, costs, block.steps)
    extra = costs + (before - before[-1])[shape.start] + after[shape.end]
    used = block.candidates[paths.rows, paths.columns]
    extra[paths.rows, paths.columns] = without[used]

    over = extra[shape.of_length[-1]]
    for rows in reversed(shape.of_length[:-1]):  # the best span that contains each shorter one
        longer, over = over, extra[rows]
        np.minimum(over[:-1], longer, out=over[:-1])
        np.minimum(over[1:], longer, out=over[1:])
    lost = over[shape.start[paths.rows], paths.columns] + 1  # so that only the unused lose nothing
    return used, lost * block.weights[paths.columns]
