"""Vocabularies by byte-pair encoding: `bpe`."""

from dataclasses import asdict
from typing import Any

import polars as pl

from vocabframe import native
from vocabframe.artifacts import Vocabulary
from vocabframe.artifacts.result import saved
from vocabframe.corpus import open_corpus
from vocabframe.counts.counts import Counts
from vocabframe.errors import Flag, notify
from vocabframe.methods.bpe import learning
from vocabframe.methods.bpe.learning import learn
from vocabframe.methods.bpe.settings import BpeConfig
from vocabframe.methods.learned import learned_vocabulary, output_folder, pretoken_counts
from vocabframe.settings import RunConfig
from vocabframe.settings.building import BpeJob
from vocabframe.settings.jobs import takes
from vocabframe.show.progress import stage
from vocabframe.show.text import plural
from vocabframe.subword import sampling, slabs
from vocabframe.subword.markers import Markers
from vocabframe.subword.spelling import spell

ORDERING = "bytes by value, then merges in the order in which they were learned, then BOS"
_LONG = 1000  # bytes in a token, which only a long run or a repeat gives
_SLOW = 2 * 10**6  # bytes of distinct pre-tokens over which the plain twin takes many seconds


@takes(BpeJob)
def bpe(job: BpeJob) -> Vocabulary:
    """Learn 256 bytes, merges and the reserved strings from a corpus, or from `counts`.

    `max_size` (32,000) includes them all. Of the distinct pre-tokens, `learn_from` bytes (100MB)
    take part, the commonest first.
    """
    config = BpeConfig.of(job.given, Markers.of(job))
    output, run = output_folder(job), RunConfig.pick(job.given)
    if run.memory_limit and job.counts is None and not isinstance(job.source, Counts):
        corpus = open_corpus(job.source, job.given)
        if corpus.sources:  # a pipe has no size, and may hold any amount
            size = config.learn_from if corpus.size is None else corpus.size
            learning.check_memory(min(config.learn_from, size), run)
    counted = pretoken_counts(job, output)
    text = min(config.learn_from, sampling.text_size(counted))
    learning.check_memory(text, run)  # for counts, documents in memory, and packed files
    if text > _SLOW and native.kernel("merge") is None:
        notify(
            "slow",
            "merging in plain Python, which is slow; install vocabframe again with a C compiler",
        )
    vocabulary = from_counts(counted, config, run)
    if len(vocabulary) < config.max_size:
        found = config.merges - config.max_size + len(vocabulary)
        notify(
            "small_corpus",
            f"the corpus supplies only {plural(found, 'merge')} of the {config.merges:,} asked "
            f"for, so there are {len(vocabulary):,} entries",
            f" and BOS has ID {256 + found}" if config.markers.opening else "",
        )
    if (longest := max(vocabulary.frame["bytes"].str.len_bytes()) // 2) > _LONG:
        notify(
            "long_token",
            f"the longest token has {longest:,} bytes; ",
            Flag("max_token_length"),
            " sets a limit",
        )
    return saved(vocabulary, output)


def from_counts(counts: Counts, config: BpeConfig, run: RunConfig | None = None) -> Vocabulary:
    stage("learning")
    learned = learn(counts, config)
    learning.check_tokens(learned, run or RunConfig())
    entries = slabs.lay_out(learned, "merge", config.markers)
    rest = sampling.left_out(counts, config.learn_from)
    return learned_vocabulary(
        "bpe",
        entries,
        model(entries),
        counts,
        config=config.as_json(),
        ordering=ORDERING,
        max_size=config.max_size,
        header={"left_out": asdict(rest)} if rest else {},
    )


def model(entries: pl.DataFrame) -> dict[str, Any]:
    """The entries as the model in a tokenizer.json."""
    pieces = entries.filter(reserved=False)
    tokens = list(map(spell, pieces["bytes"].str.decode("hex").to_list()))
    pairs = pieces[256:].select("left", "right").iter_rows()
    return {
        "type": "BPE",
        **dict.fromkeys(
            ("dropout", "unk_token", "continuing_subword_prefix", "end_of_word_suffix")
        ),
        **dict.fromkeys(("fuse_unk", "byte_fallback", "ignore_merges"), False),
        "vocab": {token: id for id, token in enumerate(tokens)},
        "merges": [[tokens[left], tokens[right]] for left, right in pairs],
    }
