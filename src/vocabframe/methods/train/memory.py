"""Refuses a training that would break the memory limit."""

from bisect import bisect_left
from collections.abc import Callable

import polars as pl

from vocabframe.corpus import open_corpus
from vocabframe.counts.counts import Counts
from vocabframe.engine.budget import PROGRAM, Budget
from vocabframe.engine.chunks import longest
from vocabframe.errors import ConfigError, Flag, words_of
from vocabframe.learners.harris import peak_bytes
from vocabframe.learners.sampling import text_size, weighted
from vocabframe.learners.unigram import unigram_memory
from vocabframe.methods.train.words import given_counts
from vocabframe.settings import LEAST_MEMORY, RunConfig
from vocabframe.settings.training import TrainingJob
from vocabframe.show.text import byte_size
from vocabframe.tokenizer.encoder import ENCODING
from vocabframe.tokenizer.spec import TokenizerSpec

Needed = Callable[[int], int]  # the bytes of memory that learning from so much distinct text takes

_PER_BYTE = 32  # for merging over bytes: prose takes 20, and noise 45
_PER_LETTER = 40  # and over characters
_PHRASES = 120 * 10**6  # for encoding them
_PER_ENTRY = 2_600  # of a tokenizer
_WRITTEN = 45  # for each byte of the tokens, which several files spell out


def for_bpe(has_superwords: bool) -> Needed:
    return lambda text: text * _PER_BYTE + _PHRASES * has_superwords


def for_entries(start: TokenizerSpec, size: int) -> Needed:
    def needed(text: int) -> int:
        learning = unigram_memory(text) if start.model.type == "Unigram" else text * _PER_LETTER
        return _PER_ENTRY * len(start.id_to_token) + max(learning, _PER_ENTRY * min(size, text))

    return needed


def check_words(job: TrainingJob, most: int, needed: Needed, counts: Counts | None = None) -> None:
    """Before counting, by the size of the corpus. After it, since a packed file holds more."""
    if not job.memory_limit or (counts is None and given_counts(job) is not None):
        return
    if counts is not None:
        text = text_size(counts, most)
    elif (corpus := open_corpus(job.source, job, job.manifest)).sources:
        text = most if corpus.size is None else min(most, corpus.size)  # a pipe may hold any amount
    else:
        return
    try:
        Budget.of(job).require(
            needed(text), f"Learning from up to {byte_size(text)} of distinct words"
        )
    except ConfigError as error:
        room = max(job.memory_limit, LEAST_MEMORY) - PROGRAM
        fits = (bisect_left(range(text), room + 1, key=needed) - 1) // 10**6
        way_out = f" Or pass {Flag('learn_from', f'{fits}MB')}, which fits." if fits > 0 else ""
        raise ConfigError(f"{words_of(error)}{way_out}") from None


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
        budget.require(peak_bytes(lambda: weighted(counts), is_guided), "Learning the segments")
