"""Score the segments so that a plain Unigram encoder, which sees no evidence, follows it anyway.

Costs start as negative log-probabilities. A perceptron then makes dearer the segments that lead
the encoder off the guided paths, and cheaper the ones that it should have taken.
"""

import math
from functools import partial

import numpy as np
import polars as pl

from vocabframe.engine.threads import in_threads
from vocabframe.learners.candidates import Flags
from vocabframe.learners.lattice import UNIT, Amounts, Block, Inventory, Longs, totals
from vocabframe.learners.selection import Search, spellings

NAT = 1024  # costs are whole 1024ths of a nat, which floats add exactly on every machine
BYTE_COST = 16 * NAT  # of a byte that the corpus never shows as a character
PASSES = 12
TRIAL_PASSES = 6  # enough to tell which segments are priced out of use
RATE = 1.0  # nats that the first pass may move a cost by
MEMORY = 0.9  # of the earlier passes' corrections, by which a segment's step is scaled
# The guided path must win by this many nats for each token's worth that a rival is worse. A path
# that only just wins in the words seen is lost in the next ones.
MARGIN = 3


class Scores:
    """The encoder's cost for each character and each chosen candidate."""

    def __init__(self, search: Search, chosen: Flags, passes: int) -> None:
        self.candidates, self.chosen = search.candidates, chosen
        pieces = self.pieces = Inventory(self.candidates, chosen)
        blocks, size = [*search.blocks, *spellings(self.candidates, chosen)], len(pieces.numbers)
        lessons = self.lessons = list(in_threads(partial(_Lesson, pieces), blocks))

        uses, energy = totals(_Lesson.uses, lessons, size) + 0.1, np.zeros(size)
        # Rounded at once, since the last bit of a logarithm differs between processors.
        self._fitted = np.rint(NAT * np.log(math.fsum(uses) / uses))
        for done in range(passes):
            push = totals(partial(_Lesson.mistakes, costs=self.costs), lessons, size)
            energy = MEMORY * energy + push * push
            self._fitted += NAT * RATE * (1 - done / passes) * push / np.sqrt(energy + 1)
            self._fitted = np.clip(np.rint(self._fitted), NAT // 8, 2 * BYTE_COST - 1)

    @property
    def costs(self) -> Longs:
        """By piece. A character that was not chosen costs its bytes."""
        in_bytes = self.pieces.widths * BYTE_COST
        return np.where(self.pieces.prices == 0, self._fitted, in_bytes).astype(np.int64)

    def taken(self) -> Flags:
        """Which candidates the encoder would ever take."""
        costs, found = self.costs, np.zeros_like(self.chosen)
        for laid in (lesson.laid for lesson in self.lessons):
            edges = laid.viterbi(costs.take(laid.pieces))[1]
            found[self.pieces.numbers[laid.pieces[edges]]] = True
        return found

    def entries(self) -> pl.DataFrame:
        """(text, cost) of the chosen, and of the ASCII seen."""
        is_entry = self.chosen[self.pieces.numbers] | (self.pieces.widths == 1)
        texts = self.candidates.texts(self.pieces.numbers[is_entry])
        return pl.DataFrame({"text": texts, "cost": self.costs[is_entry].astype(np.int32)})


class _Lesson:
    """A block's lattice, and the guided paths through it."""

    def __init__(self, pieces: Inventory, block: Block) -> None:
        laid = pieces.lay_out(block)
        best, edges, texts = laid.viterbi(laid.costs(pieces.prices))
        self.laid, self.prices, self.least = laid.packed(), pieces.prices, best[block.lasts]
        self.path, self.texts = self.laid.pieces[edges], texts.astype(np.int32)

    def uses(self) -> Amounts:
        return self.path, np.sqrt(self.laid.block.counts)[self.texts]

    def mistakes(self, costs: Longs) -> Amounts:
        """The pieces taken and, negated, those that should have been, each weighed by the harm."""
        laid = self.laid
        steps = laid.block.steps.take(laid.end)
        handicap = steps * (-MARGIN * NAT // UNIT)  # which favours the worse paths
        _, edges, texts = laid.viterbi(costs.take(laid.pieces) + handicap)
        pieces = laid.pieces.take(edges)
        paid = np.bincount(texts, steps.take(edges) + self.prices.take(pieces))
        harm = (paid - self.least) * laid.block.weights / UNIT
        return np.append(pieces, self.path), np.append(harm.take(texts), -harm.take(self.texts))
