"""Refuses a training that would break the memory limit."""

from bisect import bisect_left
from collections.abc import Callable

import polars as pl

from vocabframe.counts.counts import Counts, by_weight
from vocabframe.engine.budget import PROGRAM, Budget
from vocabframe.engine.chunks import longest
from vocabframe.errors import ConfigError, Flag, words_of
from vocabframe.learners.harris import peak_bytes
from vocabframe.learners.unigram import unigram_memory
from vocabframe.settings import LEAST_MEMORY, RunConfig
from vocabframe.show.text import byte_size
from vocabframe.tokenizer.encoder import ENCODING
from vocabframe.tokenizer.spec import TokenizerSpec

_PER_BYTE = 32  # of memory for the text of distinct pre-tokens: prose takes 20, noise 45
_PER_LETTER, _PER_ENTRY = 40, 2_600  # for merging over characters, and for a tokenizer
_WRITTEN = 45  # for each byte of the tokens, which several files spell out


def check_bpe(text: int, run: RunConfig) -> None:
    _check(text, run, lambda size: size * _PER_BYTE, "pre-tokens")


def check_tokens(entries: pl.DataFrame, run: RunConfig) -> None:
    """A long run gives tokens several times its size, which only the merging shows."""
    size = int(entries["bytes"].bin.size().cast(pl.Int64).sum())
    try:
        Budget.of(run).require(size * _WRITTEN, f"Writing tokens of {byte_size(size)} in all")
    except ConfigError as error:
        raise ConfigError(f"{words_of(error)} Or set {Flag('max_token_length')}.") from None


def check_harris(counts: Counts, is_guided: bool, run: RunConfig) -> None:
    if run.memory_limit is not None and counts.total_tokens:  # the estimate reads all the counts
        budget, size = Budget.of(run), max(map(longest, counts.batches()))
        budget.require(ENCODING * size, f"Encoding a pre-token of {byte_size(size)}")
        budget.require(peak_bytes(by_weight(counts).batches, is_guided), "Learning the segments")


def check_entries(start: TokenizerSpec, size: int, text: int, run: RunConfig) -> None:
    held = _PER_ENTRY * (len(start.id_to_token) + min(size, text))
    Budget.of(run).require(held, f"A tokenizer of {size:,} entries")
    is_unigram = start.model.type == "Unigram"
    _check(text, run, unigram_memory if is_unigram else lambda text: text * _PER_LETTER, "words")


def _check(text: int, run: RunConfig, needed: Callable[[int], int], of: str) -> None:
    """Refuse to learn from so many bytes if the limit cannot hold what is `needed` for them."""
    budget = Budget.of(run)
    try:
        budget.require(needed(text), f"Learning from up to {byte_size(text)} of distinct {of}")
    except ConfigError as error:
        room = max(budget.limit or 0, LEAST_MEMORY) - PROGRAM
        fits = (bisect_left(range(text), room + 1, key=needed) - 1) // 10**6
        way_out = f" Or pass {Flag('learn_from', f'{fits}MB')}, which fits." if fits > 0 else ""
        raise ConfigError(f"{words_of(error)}{way_out}") from None
