"""The words of a BPE training and the count of each adjacent pair: merge.c and its plain twin."""

import heapq
import secrets
from array import array
from collections import Counter, defaultdict
from types import ModuleType
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vocabframe.errors import ConfigError
from vocabframe.native import kernel

MOST_SYMBOLS = 2**30 - 1  # with one more for each word; the kernel numbers places in 32 bits
_EDGE = -1  # stands around each word, and where a symbol was merged away

Pair = tuple[int, int]
Arrays = tuple[NDArray[Any], NDArray[np.int64], NDArray[np.uint64]]


class Words(Protocol):
    def take_commonest(self) -> tuple[int, int, int] | None:
        """(left, right, count) of the commonest pair, overlaps included; on a tie the smallest.

        The pair leaves the queue, so one that is not merged gives way to the next.
        """

    def merge(self, left: int, right: int, token: int) -> int:
        """Replace the pair by `token`, from left to right. Gives how many tokens that saves."""


class OpenWords(Words, Protocol):
    def requeue(self) -> None:
        """Let the pairs that were taken and not merged come up again."""

    def uses(self, size: int) -> NDArray[np.uint64]:
        """How often the words now have each symbol below `size`."""


def open_words(
    symbols: ArrayLike, lengths: ArrayLike, counts: ArrayLike, floor: int = 1
) -> OpenWords:
    """Words from all their symbols end to end, and from each one's length and count (above 0).

    The kernel is fastest where words of equal count are neighbours. It may forget the pairs that
    are rarer than `floor`, so a caller who raises that must make each token only once.
    """
    are_bytes = isinstance(symbols, np.ndarray) and symbols.dtype == np.uint8
    arrays = (
        np.ascontiguousarray(symbols, np.uint8 if are_bytes else np.uint32),
        np.ascontiguousarray(lengths, np.int64),
        np.ascontiguousarray(counts, np.uint64),
    )
    if len(arrays[0]) + len(arrays[1]) > MOST_SYMBOLS:
        raise ConfigError("The distinct words have over 2^30 symbols. Learn from less text.")
    if np.multiply(arrays[1], arrays[2], dtype=np.float64).sum() >= 2**63:
        raise ConfigError("The counts come to over 2^63 symbols. Use smaller counts or weights.")
    module = kernel("merge")
    return PlainWords(arrays) if module is None else KernelWords(arrays, module, min(floor, 2**63))


class KernelWords:
    def __init__(self, arrays: Arrays, module: ModuleType, floor: int) -> None:
        # The hash is seeded, so that no corpus can make it slow. No result depends on the seed.
        self._module, self._words = module, module.start(*arrays, secrets.randbits(64), floor)

    def take_commonest(self) -> tuple[int, int, int] | None:
        found: tuple[int, int, int] | None = self._module.take_commonest(self._words)
        return found

    def merge(self, left: int, right: int, token: int) -> int:
        return int(self._module.merge(self._words, left, right, token))

    def requeue(self) -> None:
        self._module.requeue(self._words)

    def uses(self, size: int) -> NDArray[np.uint64]:
        self._module.add_uses(self._words, totals := np.zeros(size, np.uint64))
        return totals


class PlainWords:
    """The words as one linked list, in which each pair knows the places where it has stood."""

    def __init__(self, arrays: Arrays) -> None:
        symbols, lengths, counts = arrays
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

    def merge(self, left: int, right: int, token: int) -> int:
        saved = 0
        for place in sorted(self.places.pop((left, right), ())):
            second = self.after[place]
            if (self.symbol[place], self.symbol[second]) != (left, right):
                continue  # an earlier merge took one of the two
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

    def uses(self, size: int) -> NDArray[np.uint64]:
        symbols, totals = np.array(self.symbol), np.zeros(size, np.uint64)
        counted = (symbols != _EDGE) & (symbols < size)
        np.add.at(totals, symbols[counted], np.array(self.weight)[counted])
        return totals

    def _count(self, place: int, sign: int) -> None:
        """Count the pair that begins at a place, or take it back."""
        pair = self.symbol[place], self.symbol[self.after[place]]
        if _EDGE not in pair:
            self.counts[pair] += sign * self.weight[place]
            if sign > 0:
                self.places[pair].append(place)
                self.risen.add(pair)
