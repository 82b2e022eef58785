"""Vocabularies by morphemes: `harris`."""

import hashlib
from collections.abc import Mapping
from typing import Any, Unpack

import polars as pl

from vocabframe.artifacts import Counts, Vocabulary, make_vocabulary
from vocabframe.config import CorpusOptions, RunConfig
from vocabframe.corpus import CorpusSource, open_corpus
from vocabframe.counting import count_corpus
from vocabframe.display import plural, quote
from vocabframe.errors import ConfigError, notify
from vocabframe.methods.harris import slabs, unigram, variety
from vocabframe.methods.harris.evidence import word_of
from vocabframe.methods.harris.learning import HarrisConfig, learn
from vocabframe.methods.harris.sample import sample, words_in
from vocabframe.subword import pretokens
from vocabframe.validation import check_known, check_texts


def harris(
    source: CorpusSource | Counts | None = None,
    *,
    segments: int = 8192,
    method: str = "guided",
    morphology: float | None = None,
    **options: Unpack[CorpusOptions],
) -> Vocabulary:
    """Learn 256 bytes, `segments` morpheme-shaped segments and BOS from a corpus.

    `morphology` (0.5 unless given) weighs cuts at morphemes against fewer tokens: 0 asks for
    compression alone. An earlier result's `counts` can stand in for the corpus.
    """
    config = HarrisConfig(segments, method, morphology)
    check_known(options, CorpusOptions.__annotations__)
    counts = source if isinstance(source, Counts) else count_pretokens(source, options)
    return from_counts(counts, config)


def count_pretokens(source: CorpusSource | None, options: Mapping[str, Any]) -> Counts:
    return count_corpus(
        open_corpus(source, options), pretokens.PretokenTally(), RunConfig.pick(options)
    )


def from_counts(counts: Counts, config: HarrisConfig) -> Vocabulary:
    _check_rules(counts.settings)
    if not counts.total_tokens:
        learned = pl.DataFrame(schema={"text": pl.String, "cost": pl.Int32})
    else:
        learned = learn(counts.batches, config)
    entries, pieces = slabs.make_entries(learned, counts)
    if (found := len(pieces) - 256) < config.segments:
        notify(
            f"the corpus supplies only {plural(found, 'segment')} of the {config.segments:,} asked "
            f"for, so there are {len(entries):,} entries and BOS has ID {len(pieces)}"
        )
    files = unigram.tokenizer_files(pieces)
    return make_vocabulary(
        "harris",
        entries,
        config=dict(counts.settings) | config.as_json(),
        ordering=slabs.ORDERING,
        max_size=257 + config.segments,
        counts=counts,
        header={
            "excluded_types": 0,  # bytes spell whatever the segments do not
            "excluded_tokens": 0,
            "total_tokens": int(entries["count"].sum()),
            "tokenizer_sha256": hashlib.sha256(files["tokenizer.json"]).hexdigest(),
        },
        files=files,
    )


def recount(
    vocabulary: Vocabulary, source: CorpusSource | None, options: Mapping[str, Any]
) -> Counts:
    """Count a corpus as this vocabulary's was counted."""
    _check_rules(vocabulary.header["config"])
    return count_pretokens(source, options)


def known_words(vocabulary: Vocabulary) -> pl.Series:
    """The words from whose statistics a vocabulary was learned."""
    if vocabulary.header["method"] != "harris":
        raise ConfigError("Only a vocabulary that `harris` made has successor varieties.")
    if vocabulary.counts is None:
        raise ConfigError("The varieties come from counts.parquet. Open the whole folder.")
    return words_in(sample(vocabulary.counts.batches))


def successor_variety(vocabulary: Vocabulary, word: str) -> pl.DataFrame:
    """For each prefix of a word, seen or not: at, prefix (in lower case), variety, spike."""
    check_texts("word", [word])
    lowered = pl.select(word=word_of(pl.lit(word))).to_series()
    if lowered.has_nulls():
        raise ConfigError(f"{quote(word)} is not one word. Give a run of letters.")
    return variety.profile(known_words(vocabulary), lowered).drop("word")


def _check_rules(settings: Mapping[str, Any]) -> None:
    if "pretoken_rules" not in settings:
        raise ConfigError("These counts were not made by `harris`. Give it the corpus itself.")
    if not pretokens.RULES.items() <= settings.items():
        raise ConfigError("These counts have other rules for pre-tokens. Upgrade vocabframe.")
