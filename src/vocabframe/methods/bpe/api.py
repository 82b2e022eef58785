"""Vocabularies by byte-pair encoding: `bpe`."""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from vocabframe import native
from vocabframe.corpus import open_corpus
from vocabframe.counts.counting import counted_apart, parts_of, summed
from vocabframe.counts.counts import Counts, merge, with_internal
from vocabframe.errors import ConfigError, Flag, notify
from vocabframe.learners import sampling, slabs
from vocabframe.methods.bpe import learning, parity, superwords
from vocabframe.methods.bpe.parity import Languages
from vocabframe.methods.bpe.settings import BpeConfig
from vocabframe.methods.learned import (
    check_split,
    learned_vocabulary,
    output_folder,
    pretoken_counts,
    split_of,
)
from vocabframe.result import Vocabulary
from vocabframe.result.result import saved
from vocabframe.settings import RunConfig
from vocabframe.settings.building import BpeJob, MixOptions
from vocabframe.settings.jobs import takes
from vocabframe.show.progress import stage
from vocabframe.show.text import plural
from vocabframe.storage.outputs import Output
from vocabframe.tokenizer.markers import Markers
from vocabframe.tokenizer.pretokens import PretokenTally, tell_of_cut_words
from vocabframe.tokenizer.spelling import spell
from vocabframe.tokenizer.splits import Phrases, Split

ORDERING = "bytes by value, then merges in the order in which they were learned, then BOS"
_LONG = 1000  # bytes in a token, which only a long run or a repeat gives
_SLOW = 2 * 10**6  # bytes of distinct pre-tokens over which the plain twin takes many seconds


@takes(BpeJob)
def bpe(job: BpeJob) -> Vocabulary:
    """Learn 256 bytes, merges and the reserved strings from a corpus, or from `counts`.

    `max_size` (32,000) includes them all. Of the distinct pre-tokens, `learn_from` bytes (100MB)
    take part, the commonest first. The last `superwords` merges may cross spaces. With `parity`,
    each merge is for the source whose file of one parallel text takes the most tokens.
    """
    config = BpeConfig.of(job.given, Markers.of(job))
    output = output_folder(job, *[parity.FILE] * bool(job.parity))
    run = RunConfig.pick(job.given)
    if run.memory_limit and job.counts is None and not isinstance(job.source, Counts):
        corpus = open_corpus(job.source, job.given)
        if corpus.sources:  # a pipe has no size, and may hold any amount
            size = config.learn_from if corpus.size is None else corpus.size
            learning.check_memory(min(config.learn_from, size), run)
    languages = None
    if job.parity:
        counted, languages, parallel = _by_language(job, output, config)
        config = replace(config, parallel=parallel)
    else:
        counted = pretoken_counts(job, output, Phrases if config.superwords else Split)
    text = sampling.text_size(counted, config.learn_from)
    learning.check_memory(text, run)  # for counts, documents in memory, and packed files
    if text > _SLOW and native.kernel("merge") is None:
        notify(
            "slow",
            "merging in plain Python, which is slow; install vocabframe again with a C compiler",
        )
    vocabulary = from_counts(counted, config, run, languages)
    if len(vocabulary) < config.max_size:
        found = config.merges - config.max_size + len(vocabulary)
        is_capped = config.superwords and config.superwords == (
            (vocabulary.frame["stage"] == "superword").sum()
        )
        bos = f" and BOS has ID {256 + found}" if config.markers.opening else ""
        advice = f"; a larger {Flag('superwords')} may give more" if is_capped else ""
        notify(
            "small_corpus",
            f"the corpus supplies only {plural(found, 'merge')} of the {config.merges:,} asked "
            f"for, so there are {len(vocabulary):,} entries{bos}{advice}",
        )
    elif job.parity:
        parity.tell_of_gaps(vocabulary.header["languages"])
    if (longest := max(vocabulary.frame["bytes"].str.len_bytes()) // 2) > _LONG:
        notify(
            "long_token",
            f"the longest token has {longest:,} bytes; {Flag('max_token_length')} sets a limit",
        )
    return saved(vocabulary, output)


def _by_language(
    job: BpeJob, output: Output, config: BpeConfig
) -> tuple[Counts, Languages, tuple[str, ...]]:
    """The counts of all the sources, those of each, and the identities of the parallel texts."""
    for name in ("superwords", "manifest", *MixOptions.options):
        if job.given.get(name) is not None:
            raise ConfigError(
                f"{Flag('parity')} cannot be combined with {Flag(name)}. Leave one of them out."
            )
    if (job.source is None) == (job.counts is None):
        raise ConfigError(f"Give one of: sources, {Flag('counts')}.")
    given = job.source if job.counts is None else job.counts
    sources = list(given) if isinstance(given, list | tuple) else [given]
    if len(sources) != len(job.parity) or len(sources) < 2:
        raise ConfigError(
            f"{Flag('parity')} has {plural(len(job.parity), 'file')} for "
            f"{plural(len(sources), 'source')}. "
            "Give two or more languages, each as one SOURCE or counts file, and for each one "
            "file, in the same order. A folder, or a glob in quotes, is one SOURCE."
        )

    def check(part: Counts, name: str) -> None:
        output.check(part.internal.inputs)
        check_split(job, Split, part, name)
        if part.internal.counted.mix:
            raise ConfigError(f"{name} is a mix. Give the counts of each language.")

    stored = None if job.counts is None else parts_of(sources, check)
    tally = PretokenTally(split_of(stored[0][1]()) if stored else Split.pick(job.given))
    parallel = parity.count_parallel(job.parity, tally, job.encoding)
    with nullcontext(stored) if stored else counted_apart(sources, tally, job, output) as parts:
        counts = merge(parts, partial(summed, run=job))
        languages = Languages.of(parts, parallel, config.learn_from)
    tell_of_cut_words(counts, tally.split)
    inputs = sum((each.internal.inputs for each in parallel.values()), counts.internal.inputs)
    ids = tuple(each.corpus_id for each in parallel.values())
    return with_internal(counts, inputs=inputs), languages, ids


def from_counts(
    counts: Counts,
    config: BpeConfig,
    run: RunConfig | None = None,
    languages: Languages | None = None,
) -> Vocabulary:
    stage("learning")
    run = run or RunConfig()
    if languages:
        learned, header = parity.learn(counts, languages, config)
    elif config.superwords:
        learned, header = superwords.learn(counts, config, run)
    else:
        learned = learning.learn(counts, config)
        header = learning.left_out(sampling.left_out(counts, config.learn_from))
    learning.check_tokens(learned, run)
    entries = slabs.lay_out(learned, "merge", config.markers)
    return learned_vocabulary(
        "bpe",
        entries,
        model(entries),
        counts,
        config=config.as_json(),
        ordering=ORDERING,
        max_size=config.max_size,
        header=header,
        extra_files={parity.FILE: languages.as_bytes()} if languages else {},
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
