"""`retrain`, and `unigram` and `wordpiece`, which retrain a stock tokenizer."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from typing import Any, cast

import polars as pl

from vocabframe.counts.counts import Counts, load_counts
from vocabframe.engine import Tally
from vocabframe.engine.budget import Budget
from vocabframe.errors import ConfigError, notify
from vocabframe.formats.locating import TOKENIZER
from vocabframe.learners import sampling, slabs
from vocabframe.learners.unigram import unigram_memory
from vocabframe.methods.learned import counts_for, pretoken_counts, split_of
from vocabframe.methods.retrain import stock
from vocabframe.methods.retrain.result import ORDERING, kept_ids, relearned, unknown_ids
from vocabframe.model.configs import to_json
from vocabframe.model.original import Original
from vocabframe.result import Vocabulary, make_vocabulary
from vocabframe.result.result import saved
from vocabframe.settings import RunConfig, given
from vocabframe.settings.counted import CountKind
from vocabframe.settings.jobs import takes
from vocabframe.settings.retraining import RetrainJob, UnigramJob, WordpieceJob, WordsJob
from vocabframe.show.text import plural
from vocabframe.storage.outputs import Output, files_named
from vocabframe.storage.staging import Content
from vocabframe.tokenizer.markers import Markers
from vocabframe.tokenizer.pipeline import WORDS
from vocabframe.tokenizer.roles import SETTINGS, declaring
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.splits import Split
from vocabframe.tokenizer.words import WordTally, check_pipeline

LEARNER_RULES = 1  # raised whenever the same counts and settings could give other entries
_LEARN_FROM, _UNIGRAM_FROM = 10 * 10**6, 4 * 10**6  # bytes of distinct words: under 1 GB of memory
_PER_BYTE, _PER_ENTRY = 40, 2_600  # bytes of memory for merging, and for a tokenizer
Files = Callable[[TokenizerSpec, pl.DataFrame], Mapping[str, Content]]


@takes(RetrainJob)
def retrain(job: RetrainJob) -> Vocabulary:
    """Learn new entries for a tokenizer, and keep all else of it. No weights are written.

    `tokenizer` is a name on the hub, a folder or a tokenizer.json. `counts` are those of an
    earlier result with the same pipeline.
    """
    original = Original.open(job.tokenizer, job.revision, False, None, check_pipeline, job.pat_str)
    spec, output = (
        original.spec,
        original.output(job.out, job.force, [SETTINGS] * bool(job.max_length), True),
    )
    output.check(files_named(*job.files))
    kept, size = kept_ids(spec), len(spec.id_to_token) if job.max_size is None else job.max_size

    def files(new: TokenizerSpec, entries: pl.DataFrame) -> Mapping[str, Content]:
        new_ids = dict(entries.select("old_id", "id").drop_nulls().rows())
        found = original.files(new, new_ids, [()] * len(entries))
        if job.max_length:
            settings = json.loads(cast(bytes, found.get(SETTINGS, b"{}")))
            found[SETTINGS] = to_json(settings | {"model_max_length": job.max_length})
        return found

    counts = _word_counts(job, WordTally.of(spec, True), output)
    config = original.settings | given({"max_length": job.max_length})
    return saved(
        _learned("retrain", job, spec, kept, counts, size, config, files, original), output
    )


@takes(UnigramJob)
def unigram(job: UnigramJob) -> Vocabulary:
    """Learn a SentencePiece-style tokenizer with byte fallback from a corpus, or from `counts`."""
    markers = Markers.of(job)
    output = Output.folder(job.out, job.force, slabs.FILES, files_named(*job.files))
    start = stock.sentencepiece_style(markers, WORDS)
    if job.given.keys() & Split.options or _kind_given(job) is CountKind.PRETOKENS:
        counts = pretoken_counts(job, output)
        start = stock.sentencepiece_style(markers, split_of(counts).pattern)
    else:
        counts = _word_counts(job, WordTally.of(start[0], False), output)
    return saved(_from_stock("unigram", job, start, counts, markers.as_json()), output)


@takes(WordpieceJob)
def wordpiece(job: WordpieceJob) -> Vocabulary:
    """Learn a BERT-style tokenizer, with its vocab.txt, from a corpus or from `counts`."""
    bos = job.bos_token or "[CLS]"
    markers = replace(Markers.of(job.replace(bos_token=bos)), bos_token=bos)
    output = Output.folder(job.out, job.force, [*slabs.FILES, "vocab.txt"], files_named(*job.files))
    start = stock.bert_style(markers, job.lowercase)
    counts = _word_counts(job, WordTally.of(start[0], False), output)
    config = markers.as_json() | {"lowercase": job.lowercase}
    return saved(_from_stock("wordpiece", job, start, counts, config), output)


def _kind_given(job: WordsJob) -> CountKind | None:
    """That of the first of the counts, if the job has counts."""
    counts = job.source if job.counts is None and isinstance(job.source, Counts) else job.counts
    first = next(iter(counts), None) if isinstance(counts, list | tuple) else counts
    if first is None:
        return None
    return (first if isinstance(first, Counts) else load_counts(first)).internal.counted.kind


def _word_counts(job: WordsJob, tally: Tally, output: Output) -> Counts:
    def check(part: Counts, name: str) -> None:
        if part.internal.counted.rules != tally.counted.rules:
            raise ConfigError(
                f"{name} is not of this pipeline's words. Give the counts.parquet of an earlier "
                "result with the same pipeline, or the corpus itself."
            )

    return counts_for(job, tally, output, check)


def _from_stock(
    method: str, job: UnigramJob | WordpieceJob, start: stock.Stock, counts: Counts, config: Any
) -> Vocabulary:
    spec, settings = start

    def files(new: TokenizerSpec, entries: pl.DataFrame) -> Mapping[str, Content]:
        declared = settings | declaring(new.document["added_tokens"])
        found = {TOKENIZER: new.text.encode(), SETTINGS: to_json(declared)}
        if new.model_type == "WordPiece":
            found["vocab.txt"] = "".join(f"{text}\n" for text in entries["text"]).encode()
        return found

    return _learned(method, job, spec, list(spec.id_to_token), counts, job.max_size, config, files)


def _learned(
    method: str,
    job: WordsJob,
    spec: TokenizerSpec,
    kept: list[int],
    counts: Counts,
    size: int,
    config: Mapping[str, Any],
    files: Files,
    original: Original | None = None,
) -> Vocabulary:
    is_unigram = spec.model_type == "Unigram"
    most = job.learn_from or (_UNIGRAM_FROM if is_unigram else _LEARN_FROM)
    run, text = RunConfig.pick(job.given), min(most, sampling.text_size(counts))
    held = _PER_ENTRY * (len(spec.id_to_token) + min(size, text))
    Budget.of(run).require(held, f"A tokenizer of {size:,} entries")
    needed = unigram_memory if is_unigram else lambda text: text * _PER_BYTE
    sampling.check_memory(text, run, needed, "words")
    new, entries = relearned(spec, kept, counts, size, most, original is not None)
    if len(entries) < size:
        notify(
            "small_corpus",
            f"the corpus supplies only {plural(len(entries), 'entry', 'entries')} of the "
            f"{size:,} asked for",
        )
    rest = sampling.left_out(counts, most)
    header = {
        "excluded_types": 0,  # the counts are of words, and not of entries
        "excluded_tokens": 0,
        "total_tokens": int(entries["count"].sum()),
        "unknown_tokens": sum(entries["count"][id] for id in unknown_ids(new)),
        **({"original_size": len(spec.id_to_token)} if original else {}),
        **({"left_out": asdict(rest)} if rest else {}),
    }
    own = {"learner_rules": LEARNER_RULES, "max_size": size, "learn_from": most}
    return make_vocabulary(
        method,
        entries,
        config={**counts.settings, **config, **own},
        ordering=ORDERING,
        max_size=size,
        counts=counts,
        header=header,
        files=files(new, entries),
        inputs=original.inputs if original else (),
    )
