"""Score the segments so that a plain Unigram encoder, which sees no evidence, follows it anyway.

Costs start as negative log-probabilities. A perceptron then makes dearer the segments that lead
the encoder off the guided paths, and cheaper the ones that it should have taken.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from vocabframe.methods.harris import lattice
from vocabframe.methods.harris.candidates import Candidates
from vocabframe.methods.harris.lattice import NEVER, UNIT, Block, Flags, Floats, Indices, Ints
from vocabframe.methods.harris.selection import prices
from vocabframe.methods.harris.unigram import BYTE_COST, NAT

PASSES = 12
RATE = 1.0  # nats that the first pass may move a cost by
MEMORY = 0.9  # of the earlier passes' corrections, by which a segment's step is scaled
# The guided path must win by this many nats for each token's worth that a rival is worse. A path
# that only just wins in the words seen is lost in the next ones.
MARGIN = 3


@dataclass(frozen=True)
class _Lesson:
    """A block, and the guided paths through it."""

    block: Block
    handicap: Ints  # steps that favour the worse paths
    least: Ints  # each pre-token's guided cost
    columns: Indices
    pieces: Ints


def fit_costs(blocks: Sequence[Block], candidates: Candidates, chosen: Flags) -> Ints:
    """The encoder's cost for each candidate."""
    # Numbering only what can be used keeps the table of costs in the processor's cache.
    usable = np.flatnonzero(chosen | (candidates.widths > 0))
    renumber = np.full(len(candidates), len(usable), np.int32)
    renumber[usable] = np.arange(len(usable))
    price = np.append(prices(candidates, chosen)[usable], np.int32(NEVER))
    spelled = np.append(candidates.widths[usable] * BYTE_COST, NEVER)  # for what is no entry
    entry = price == 0
    lessons = [_lesson(replace(b, candidates=renumber.take(b.candidates)), price) for b in blocks]

    uses = lattice.total(_uses, lessons, len(price)) + 0.1
    # Rounded at once, since the last bit of a logarithm differs between processors.
    costs = np.rint(NAT * np.log(math.fsum(uses) / uses))
    energy = np.zeros(len(price))
    for done in range(PASSES):
        current = np.where(entry, costs, spelled).astype(np.int32)
        push = lattice.total(partial(_mistakes, current, price), lessons, len(price))
        energy = MEMORY * energy + push * push
        costs += NAT * RATE * (1 - done / PASSES) * push / np.sqrt(energy + 1)
        costs = np.clip(np.rint(costs), NAT // 8, 2 * BYTE_COST - 1)
    return np.where(entry, costs, spelled).astype(np.int32)[renumber]


def taken(blocks: Sequence[Block], costs: Ints) -> Flags:
    """Which candidates the encoder ever takes."""

    def uses(block: Block) -> tuple[Ints, Floats]:
        _, paths = lattice.viterbi(block.spans, costs.take(block.candidates), 0 * block.steps)
        return block.candidates[paths.rows, paths.columns], block.counts[paths.columns]

    return lattice.total(uses, blocks, len(costs)) > 0


def _lesson(block: Block, price: Ints) -> _Lesson:
    best, paths = lattice.viterbi(block.spans, price.take(block.candidates), block.steps)
    pieces = block.candidates[paths.rows, paths.columns]
    handicap = block.steps * (-MARGIN * NAT // UNIT)
    return _Lesson(block, handicap, best[-1].copy(), paths.columns, pieces)


def _uses(lesson: _Lesson) -> tuple[Ints, Floats]:
    return lesson.pieces, np.sqrt(lesson.block.counts)[lesson.columns]


def _mistakes(costs: Ints, price: Ints, lesson: _Lesson) -> tuple[Ints, Floats]:
    """The pieces taken and, negated, those that should have been, each weighed by the harm done."""
    block = lesson.block
    _, paths = lattice.viterbi(block.spans, costs.take(block.candidates), lesson.handicap)
    pieces = block.candidates[paths.rows, paths.columns]
    paid = block.steps[block.spans.end[paths.rows], paths.columns] + price[pieces]
    harm = (np.bincount(paths.columns, paid) - lesson.least) * block.weights / UNIT
    return (
        np.concatenate([pieces, lesson.pieces]),
        np.concatenate([harm[paths.columns], -harm[lesson.columns]]),
    )
