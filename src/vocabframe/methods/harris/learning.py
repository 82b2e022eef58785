"""The choice between the learners, and the memory that each takes."""

import polars as pl

from vocabframe.methods.harris import classic, guided
from vocabframe.methods.harris.sample import LONGEST_WORD, Ranking, sample, with_tails
from vocabframe.settings.building import HarrisConfig


def learn(ranking: Ranking, config: HarrisConfig) -> pl.DataFrame:
    """Ranked pre-tokens (text, count), in slices, to pieces (text, cost)."""
    if config.method == "classic":
        return classic.learn(sample(ranking), config.segments)
    return guided.learn(with_tails(ranking), config.segments, config.weight)


def peak_bytes(ranking: Ranking, config: HarrisConfig) -> int:
    """About how much memory `learn` takes at its peak, beyond the program's own 200 MB.

    The figures are fitted to prose, code, Chinese and DNA, and give the whole to about a quarter.
    """
    lengths = with_tails(ranking)["text"].str.len_chars()
    if config.method == "classic":
        return 165 * int(lengths.sum())
    # Nearly every place in a long text starts candidates of its own.
    texts = 140 * int(lengths.sum()) + 200 * int(lengths.filter(lengths > LONGEST_WORD).sum())
    return 80_000_000 + 15_000_000 * pl.thread_pool_size() + texts
