"""The words of a BPE training and the count of each adjacent pair: merge.c and its plain twin."""

import heapq
import secrets
from array import array
from collections import Counter, defaultdict
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vocabframe.errors import ConfigError
from vocabframe.native import kernel

MOST_SYMBOLS = 2**30 - 1  # with one more for each word; the kernel numbers places in 32 bits
_EDGE = -1  # stands around each word, and where a symbol was merged away

Pair = tuple[int, int]
Array = NDArray[Any]


class Words:
    """Words from all their symbols end to end, and from each one's length and weight (above 0).

    `counts` are how often the words occur, where a mix or a sample gave them higher weights.
    No pair that weighs less than `floor` comes up. The kernel forgets those, so a caller who raises
    it must make each token only once. The kernel is fastest where equal weights are neighbours.
    """

    def __init__(
        self,
        symbols: ArrayLike,
        lengths: ArrayLike,
        weights: ArrayLike,
        counts: ArrayLike | None = None,
        floor: int = 1,
    ) -> None:
        are_bytes = isinstance(symbols, np.ndarray) and symbols.dtype == np.uint8
        symbols = np.ascontiguousarray(symbols, np.uint8 if are_bytes else np.uint32)
        lengths = np.ascontiguousarray(lengths, np.int64)
        weights = np.ascontiguousarray(weights, np.uint64)
        if len(symbols) + len(lengths) > MOST_SYMBOLS:
            raise ConfigError("The distinct words have over 2^30 symbols. Learn from less text.")
        if np.multiply(lengths, weights, dtype=np.float64).sum() >= 2**63:
            raise ConfigError(
                "The counts come to over 2^63 symbols. Use smaller counts or weights."
            )
        self._floor, self._counts = min(floor, 2**63), None
        if counts is not None and not np.array_equal(counts, weights):
            self._counts, self._ends = np.asarray(counts), np.cumsum(lengths + 1)
        self._kernel: Any = kernel("merge") or Twin  # whose methods are the kernel's functions
        # The hash is seeded, so that no corpus can make it slow. No result depends on the seed.
        start = getattr(self._kernel, "start", Twin)
        self._words = start(symbols, lengths, weights, secrets.randbits(64), self._floor)

    def take_commonest(self, min_count: int = 1) -> tuple[int, int, int] | None:
        """(left, right, weight) of the heaviest pair that occurs so often, overlaps included.

        A tie goes to the smallest pair. It leaves the queue, so it need not be merged.
        """
        while found := self._kernel.take_commonest(self._words):
            left, right, weight = found
            if weight < max(min_count, self._floor):
                break
            if self._counts is None:
                return left, right, weight
            places = list(self._kernel.places_of(self._words, left, right, min_count))
            if self._counts[self._ends.searchsorted(places)].sum() >= min_count:
                return left, right, weight
        return None

    def merge(self, left: int, right: int, token: int) -> int:
        """Replace the pair by `token`, from left to right. Gives how many tokens that saves."""
        return int(self._kernel.merge(self._words, left, right, token))

    def requeue(self) -> None:
        """Let the pairs that were taken and not merged come up again."""
        self._kernel.requeue(self._words)

    def uses(self, size: int) -> NDArray[np.uint64]:
        """How often the words now have each symbol below `size`."""
        self._kernel.add_uses(self._words, totals := np.zeros(size, np.uint64))
        return totals


class Twin:
    """The words as one linked list, in which each pair knows the places where it has stood."""

    def __init__(self, symbols: Array, lengths: Array, counts: Array, *_: int) -> None:
        edged = np.insert(symbols.astype(np.int32), np.append(0, lengths.cumsum()), _EDGE)
        self.symbol = array("i", edged.tobytes())
        self.weight = array("Q", np.append(np.uint64(0), counts.repeat(lengths + 1)).tobytes())
        self.before = array("i", range(-1, len(edged) - 1))
        self.after = array("i", range(1, len(edged) + 1))
        self.counts = Counter[Pair]()
        self.places: defaultdict[Pair, array[int]] = defaultdict(lambda: array("i"))
        self.risen: set[Pair] = set()  # pairs that the queue has too low, or not at all
        self.queue: list[tuple[int, Pair]] = []
        for place in range(len(edged) - 1):
            self._count(place, +1)

    def take_commonest(self) -> tuple[int, int, int] | None:
        while self.risen:
            pair = self.risen.pop()
            heapq.heappush(self.queue, (-self.counts[pair], pair))
        while self.queue:
            queued, pair = heapq.heappop(self.queue)
            if not (count := self.counts[pair]):
                continue
            if count == -queued:
                return *pair, count
            heapq.heappush(self.queue, (-count, pair))
        return None

    def places_of(self, left: int, right: int, most: int) -> set[int]:
        return {at for at in self.places[left, right] if self._pair(at) == (left, right)}

    def merge(self, left: int, right: int, token: int) -> int:
        saved = 0
        for place in sorted(self.places.pop((left, right), ())):
            if self._pair(place) != (left, right):
                continue  # an earlier merge took one of the two
            second = self.after[place]
            previous, following = self.before[place], self.after[second]
            for start in (previous, place, second):
                self._count(start, -1)
            self.symbol[place], self.symbol[second] = token, _EDGE
            self.after[place], self.before[following] = following, place
            for start in (previous, place):
                self._count(start, +1)
            saved += self.weight[place]
        return saved

    def requeue(self) -> None:
        self.queue, self.risen = [], set(self.counts)

    def add_uses(self, totals: NDArray[np.uint64]) -> None:
        symbols = np.array(self.symbol)
        counted = (symbols != _EDGE) & (symbols < len(totals))
        np.add.at(totals, symbols[counted], np.array(self.weight)[counted])

    def _pair(self, place: int) -> Pair:
        return self.symbol[place], self.symbol[self.after[place]]

    def _count(self, place: int, sign: int) -> None:
        """Count the pair that begins at a place, or take it back."""
        if _EDGE not in (pair := self._pair(place)):
            self.counts[pair] += sign * self.weight[place]
            if sign > 0:
                self.places[pair].append(place)
                self.risen.add(pair)
