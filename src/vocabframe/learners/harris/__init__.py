"""Harris's learner: segments that end where a word can go on in many ways."""

from collections.abc import Collection

import polars as pl

from vocabframe.learners.harris import classic, guided
from vocabframe.learners.harris.sample import LONGEST_WORD, Ranking, sample, with_tails


def learn_harris(
    ranking: Ranking,
    size: int,
    morphology: float | None,
    forbidden: Collection[str] = (),
    min_count: int = 1,
) -> pl.DataFrame:
    """Ranked pre-tokens to pieces (text, cost): ASCII, and up to `size` segments.

    With `morphology` the method is the guided one, and else the classic one.
    """

    def learn(size: int) -> pl.DataFrame:
        if morphology is None:
            return classic.learn(sample(ranking), size, min_count)
        return guided.learn(with_tails(ranking), size, morphology, min_count)

    if not any(map(len, ranking())):
        return pl.DataFrame(schema={"text": pl.String, "cost": pl.Int32})
    learned, is_forbidden = learn(size), pl.col("text").is_in(list(forbidden))
    if not (lost := len(learned.filter(is_forbidden))):
        return learned
    is_segment = pl.col("text").str.len_bytes() > 1
    learned = learn(size + lost).remove(is_forbidden).sort("cost", "text")
    return learned.filter(~is_segment | (is_segment.cum_sum() <= size))


def peak_bytes(ranking: Ranking, is_guided: bool) -> int:
    """About how much memory the learning takes at its peak, beyond the program's own 200 MB.

    The figures are fitted to prose, code, Chinese and DNA, and give the whole to about a quarter.
    """
    lengths = with_tails(ranking)["text"].str.len_chars()
    if not is_guided:
        return 165 * int(lengths.sum())
    # Nearly every place in a long text starts candidates of its own.
    texts = 140 * int(lengths.sum()) + 200 * int(lengths.filter(lengths > LONGEST_WORD).sum())
    return 80_000_000 + 15_000_000 * pl.thread_pool_size() + texts
