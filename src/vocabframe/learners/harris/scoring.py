"""Score the segments so that a plain Unigram encoder, which sees no evidence, follows it anyway.

Costs start as negative log-probabilities. A perceptron then makes dearer the segments that lead
the encoder off the guided paths, and cheaper the ones that it should have taken.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from vocabframe.engine.threads import in_threads
from vocabframe.learners.candidates import Candidates, Flags, Floats, Indices, Ints
from vocabframe.learners.lattice import UNIT, Block, Inventory, Lattice, Longs
from vocabframe.learners.selection import spellings

NAT = 1024  # costs are whole 1024ths of a nat, which floats add exactly on every machine
BYTE_COST = 16 * NAT  # of a byte that the corpus never shows as a character
PASSES = 12
TRIAL_PASSES = 6  # enough to tell which segments are priced out of use
RATE = 1.0  # nats that the first pass may move a cost by
MEMORY = 0.9  # of the earlier passes' corrections, by which a segment's step is scaled
# The guided path must win by this many nats for each token's worth that a rival is worse. A path
# that only just wins in the words seen is lost in the next ones.
MARGIN = 3

Amounts = tuple[Indices | Ints, Floats]  # pieces, and something to add up for each


@dataclass(frozen=True)
class _Lesson:
    """A lattice, and the guided paths through it."""

    laid: Callable[[], Lattice]
    least: Longs  # each text's guided cost
    pieces: Ints  # of the paths, with the text of each
    texts: Ints


def fit_costs(blocks: Sequence[Block], candidates: Candidates, chosen: Flags) -> Ints:
    """The encoder's cost for each character and each chosen candidate."""
    pieces, costs = Inventory(candidates, chosen), np.zeros(len(chosen), np.int32)
    lessons = _lessons(pieces, [*blocks, *spellings(candidates, chosen)])
    costs[pieces.numbers] = _fit(pieces, lessons, PASSES)
    return costs


def taken(blocks: Sequence[Block], candidates: Candidates, chosen: Flags) -> Flags:
    """Which candidates the encoder would ever take, if these were chosen."""
    pieces, found = Inventory(candidates, chosen), np.zeros_like(chosen)
    lessons = _lessons(pieces, [*blocks, *spellings(candidates, chosen)])
    costs = _fit(pieces, lessons, TRIAL_PASSES)

    def path(lesson: _Lesson) -> Indices:
        laid = lesson.laid()
        return laid.pieces[laid.viterbi(costs.take(laid.pieces))[1]]

    for used in in_threads(path, lessons):
        found[pieces.numbers[used]] = True
    return found


def _lessons(pieces: Inventory, blocks: Sequence[Block]) -> list[_Lesson]:
    def lesson(block: Block) -> _Lesson:
        laid = pieces.lay_out(block)
        best, edges, texts = laid.viterbi(laid.costs(pieces.prices))
        path = laid.pieces[edges].astype(np.int32)
        return _Lesson(laid.packed(), best[block.lasts], path, texts.astype(np.int32))

    return list(in_threads(lesson, blocks))


def _fit(pieces: Inventory, lessons: Sequence[_Lesson], passes: int) -> Longs:
    def total(measure: Callable[[_Lesson], Amounts]) -> Floats:
        sums = np.zeros(len(pieces.numbers))
        for numbers, amounts in in_threads(measure, lessons):
            np.add.at(sums, numbers, amounts)
        return sums

    def as_encoded(costs: Floats) -> Longs:
        return np.where(pieces.prices == 0, costs, pieces.widths * BYTE_COST).astype(np.int64)

    uses = total(_uses) + 0.1
    # Rounded at once, since the last bit of a logarithm differs between processors.
    costs = np.rint(NAT * np.log(math.fsum(uses) / uses))
    energy = np.zeros(len(uses))
    for done in range(passes):
        push = total(partial(_mistakes, as_encoded(costs), pieces.prices))
        energy = MEMORY * energy + push * push
        costs += NAT * RATE * (1 - done / passes) * push / np.sqrt(energy + 1)
        costs = np.clip(np.rint(costs), NAT // 8, 2 * BYTE_COST - 1)
    return as_encoded(costs)


def _uses(lesson: _Lesson) -> Amounts:
    return lesson.pieces, np.sqrt(lesson.laid().block.counts)[lesson.texts]


def _mistakes(costs: Longs, prices: Longs, lesson: _Lesson) -> Amounts:
    """The pieces taken and, negated, those that should have been, each weighed by the harm done."""
    laid = lesson.laid()
    steps = laid.block.steps.take(laid.end)
    handicap = steps * (-MARGIN * NAT // UNIT)  # which favours the worse paths
    _, edges, texts = laid.viterbi(costs.take(laid.pieces) + handicap)
    pieces = laid.pieces.take(edges)
    paid = np.bincount(texts, steps.take(edges) + prices.take(pieces))
    harm = (paid - lesson.least) * laid.block.weights / UNIT
    return (
        np.concatenate([pieces, lesson.pieces]),
        np.concatenate([harm.take(texts), -harm.take(lesson.texts)]),
    )
