"""Refuses a training that would break the memory limit."""

from bisect import bisect_left
from collections.abc import Callable

from vocabframe.corpus import open_corpus
from vocabframe.counts.counts import Counts
from vocabframe.engine.budget import PROGRAM, Budget
from vocabframe.engine.chunks import longest
from vocabframe.errors import Flag
from vocabframe.learners.harris import peak_bytes
from vocabframe.learners.sampling import text_size, weighted
from vocabframe.learners.unigram import unigram_memory
from vocabframe.methods.train.words import given_counts
from vocabframe.settings import LEAST_MEMORY
from vocabframe.settings.training import BpeJob, HarrisJob, TrainingJob
from vocabframe.show.text import byte_size
from vocabframe.tokenizer.encoder import ENCODING
from vocabframe.tokenizer.spec import TokenizerSpec

_PER_BYTE = 32  # for merging over bytes: prose takes 20, and noise 45
_PER_LETTER = 40  # and over characters
_PHRASES = 120 * 10**6  # for encoding them
_PER_ENTRY = 2_600  # of a tokenizer


def check_bpe(job: BpeJob, counts: Counts | None) -> None:
    phrases = _PHRASES if job.superwords else 0
    _check(job, counts, job.learn_from, lambda text: text * _PER_BYTE + phrases)


def check_entries(
    job: TrainingJob, counts: Counts | None, most: int, start: TokenizerSpec, size: int
) -> None:
    def needed(text: int) -> int:
        learning = unigram_memory(text) if start.model.type == "Unigram" else text * _PER_LETTER
        return _PER_ENTRY * len(start.id_to_token) + max(learning, _PER_ENTRY * min(size, text))

    _check(job, counts, most, needed)


def check_harris(job: HarrisJob, counts: Counts) -> None:
    """After counting, since a corpus's size says too little and no option learns from less."""
    if job.memory_limit and counts.total_tokens:
        budget, size = Budget.of(job), max(map(longest, counts.batches()))
        budget.require(ENCODING * size, f"Encoding a pre-token of {byte_size(size)}")
        needed = peak_bytes(lambda: weighted(counts), job.method == "guided")
        budget.require(needed, "Learning the segments")


def _check(
    job: TrainingJob, counts: Counts | None, most: int, needed: Callable[[int], int]
) -> None:
    """Before counting, by the size of the corpus. After it, since a packed file holds more.

    `needed` gives the memory for learning from so many bytes of distinct words, up to `most`.
    """
    if not job.memory_limit or (counts is None and given_counts(job) is not None):
        return
    if counts is not None:
        text = text_size(counts, most)
    elif (corpus := open_corpus(job.source, job, job.manifest)).sources:
        text = most if corpus.size is None else min(most, corpus.size)  # a pipe may hold any amount
    else:
        return
    room = max(job.memory_limit, LEAST_MEMORY) - PROGRAM
    fits = (bisect_left(range(text), room + 1, key=needed) - 1) // 10**6
    advice = f" Or pass {Flag('learn_from', f'{fits}MB')}, which fits." if fits > 0 else ""
    what = f"Learning from up to {byte_size(text)} of distinct words"
    Budget.of(job).require(needed(text), what, advice)
