"""Vocabularies by morphemes: `harris`."""

import hashlib
from typing import Unpack

import polars as pl

from vocabframe.artifacts import Counts, Vocabulary, make_vocabulary
from vocabframe.artifacts.outputs import Output
from vocabframe.artifacts.result import saved
from vocabframe.config import CorpusOptions, StrPath
from vocabframe.corpus import CorpusSource
from vocabframe.counted import Counted, CountKind
from vocabframe.counting import count_corpus
from vocabframe.display import plural
from vocabframe.errors import ConfigError, notify
from vocabframe.methods.harris import slabs, unigram
from vocabframe.methods.harris.learning import HarrisConfig, learn
from vocabframe.subword import pretokens
from vocabframe.validation import check_known


def harris(
    source: CorpusSource | Counts | None = None,
    *,
    segments: int = 8192,
    method: str = "guided",
    morphology: float | None = None,
    out: StrPath | None = None,
    force: bool = False,
    **options: Unpack[CorpusOptions],
) -> Vocabulary:
    """Learn 256 bytes, `segments` morpheme-shaped segments and BOS from a corpus.

    `morphology` (0.5 unless given) weighs cuts at morphemes against fewer tokens: 0 asks for
    compression alone. An earlier result's `counts` can stand in for the corpus.
    """
    config = HarrisConfig(segments, method, morphology)
    check_known(options, CorpusOptions.__annotations__)
    output = Output.folder(out, force, unigram.FILES)
    if not isinstance(source, Counts):
        source = count_corpus(source, pretokens.PretokenTally(), options, output)
    output.check(source._inputs)
    return saved(from_counts(source, config), output)


def from_counts(counts: Counts, config: HarrisConfig) -> Vocabulary:
    check_rules(counts._counted)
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


def check_rules(counted: Counted) -> None:
    if counted.kind is not CountKind.PRETOKENS:
        raise ConfigError("These counts were not made by `harris`. Give it the corpus itself.")
    if not pretokens.RULES.items() <= counted.rules.items():
        raise ConfigError("These counts have other rules for pre-tokens. Upgrade vocabframe.")
