"""The jobs that train a tokenizer: `retrain` a model's pipeline, and the others a stock one."""

import json
from dataclasses import replace
from typing import Any, cast

from vocabframe.counts.counts import Counts
from vocabframe.engine import Tally
from vocabframe.errors import Flag, notify
from vocabframe.formats.locating import TOKENIZER
from vocabframe.methods.train import languages, memory, pipelines
from vocabframe.methods.train.replacing import EntryOptions, kept_ids, train_entries
from vocabframe.methods.train.result import Trained
from vocabframe.methods.train.slabs import merges_for, train_bpe, train_harris
from vocabframe.methods.train.words import counted_words, first_counted, split_for
from vocabframe.model.configs import to_json
from vocabframe.result import Vocabulary
from vocabframe.result.result import saved
from vocabframe.settings import given
from vocabframe.settings.counted import CountKind
from vocabframe.settings.jobs import takes
from vocabframe.settings.training import (
    BpeJob,
    BpeOptions,
    FormsJob,
    HarrisConfig,
    HarrisJob,
    RetrainJob,
    TrainingJob,
    UnigramJob,
    WordpieceJob,
    WordsJob,
)
from vocabframe.storage.outputs import Output, files_named
from vocabframe.tokenizer.markers import BERTS, FOR_MODELS, Markers
from vocabframe.tokenizer.pretokens import WORDS, PretokenTally
from vocabframe.tokenizer.roles import SETTINGS
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.splits import USUAL, Phrases
from vocabframe.tokenizer.words import WORD_RULES, WordTally, check_pipeline

LEARNER_RULES = 1  # raised whenever the same counts and settings could give other entries
_LEARN_FROM, _UNIGRAM_FROM = 10 * 10**6, 4 * 10**6  # bytes of distinct words: under 1 GB of memory
_LONG = 1000  # bytes in a token, which only a long run or a repeat gives


@takes(BpeJob)
def bpe(job: BpeJob) -> Vocabulary:
    """Learn 256 bytes, merges and the reserved strings from a corpus, or from `counts`.

    `max_size` (32,000) includes them all. Of the distinct pre-tokens, `learn_from` bytes (100MB)
    take part, the commonest first. The last `superwords` merges may cross spaces. With `parity`,
    each merge is for the source whose file of one parallel text takes the most tokens.
    """
    options, markers = job.part(BpeOptions), Markers.of(job, FOR_MODELS)
    merges_for(options, markers)
    output = _output(job, *[languages.FILE] * bool(job.parity))
    memory.check_bpe(job, None)
    # llama.cpp knows phrases only with the digits that `words` leaves to them.
    split = split_for(job, "words", Phrases) if job.superwords else split_for(job, USUAL)
    tally, config, parity = PretokenTally(split), markers.as_json(), None
    if job.parity:
        counts, parity, config["parallel"] = languages.count_languages(job, tally, output)
    else:
        counts = counted_words(job, tally, output)
    memory.check_bpe(job, counts)
    rules_matter = job.min_count > 1 and (job.superwords or counts.internal.counted.mix)
    options = replace(options, learner_rules=2 if rules_matter else None)
    stock, config = pipelines.gpt_style(markers, split), config | options.as_json()
    trained = train_bpe(stock.spec, markers, counts, options, job, parity)
    files = stock.files(trained.spec) | given({languages.FILE: parity})
    vocabulary = trained.as_vocabulary("bpe", counts, job.max_size, config, files)
    if parity and len(vocabulary) == job.max_size:
        languages.warn_of_gaps(trained.figures["languages"])
    if (longest := max(trained.entries["bytes"].str.len_bytes()) // 2) > _LONG:
        notify(
            "long_token",
            f"the longest token has {longest:,} bytes; {Flag('max_token_length')} sets a limit",
        )
    return saved(vocabulary, output)


@takes(HarrisJob)
def harris(job: HarrisJob) -> Vocabulary:
    """Learn 256 bytes, `segments` morpheme-shaped segments and the reserved strings from a corpus.

    `morphology` (0.5 unless given) weighs cuts at morphemes against fewer tokens: 0 asks for
    compression alone. `counts` of pre-tokens can stand in for the corpus.
    """
    options, markers, output = job.part(HarrisConfig), Markers.of(job), _output(job)
    counts = counted_words(job, PretokenTally(split := split_for(job, "words")), output)
    memory.check_harris(job, counts)
    stock, config = pipelines.harris_style(markers, split), options.as_json() | markers.as_json()
    trained = train_harris(stock.spec, markers, counts, options)
    size, files = 256 + job.segments + len(markers.texts), stock.files(trained.spec)
    return saved(trained.as_vocabulary("harris", counts, size, config, files), output)


@takes(UnigramJob)
def unigram(job: UnigramJob) -> Vocabulary:
    """Learn a SentencePiece-style tokenizer with byte fallback from a corpus, or from `counts`."""
    markers, output = Markers.of(job, FOR_MODELS), _output(job)
    has_rule = (counted := first_counted(job)) and counted.kind is CountKind.PRETOKENS
    split = split_for(job, USUAL) if job.split or job.digits or has_rule else None
    stock = pipelines.sentencepiece_style(markers, split.pattern if split else WORDS)
    tally = PretokenTally(split) if split else WordTally.of(stock.spec, False)
    trained, counts, config = _train(job, stock.spec, tally, output, job.max_size)
    files, config = stock.files(trained.spec), config | markers.as_json()
    return saved(trained.as_vocabulary("unigram", counts, job.max_size, config, files), output)


@takes(WordpieceJob)
def wordpiece(job: WordpieceJob) -> Vocabulary:
    """Learn a BERT-style tokenizer, with its vocab.txt, from a corpus or from `counts`."""
    markers, output = Markers.of(job, BERTS), _output(job, "vocab.txt")
    stock = pipelines.bert_style(markers, job.lowercase, job.strip_accents)
    tally = WordTally.of(stock.spec, False)
    trained, counts, config = _train(job, stock.spec, tally, output, job.max_size)
    config |= markers.as_json() | {"lowercase": job.lowercase}
    if job.strip_accents != job.lowercase:  # settings without it mean that they agree
        config["strip_accents"] = job.strip_accents
    lines = "".join(f"{text}\n" for text in trained.entries["text"])
    files = stock.files(trained.spec) | {"vocab.txt": lines.encode()}
    return saved(trained.as_vocabulary("wordpiece", counts, job.max_size, config, files), output)


@takes(RetrainJob)
def retrain(job: RetrainJob) -> Vocabulary:
    """Learn new entries for a tokenizer, and keep all else of it. No weights are written.

    `tokenizer` is a name on the hub, a folder or a tokenizer.json. `counts` are those of an
    earlier result with the same pipeline.
    """
    from vocabframe.model.original import Original  # which the other jobs need not load

    original = Original(job)
    check_pipeline(original.spec)
    output = original.output([SETTINGS] * bool(job.max_length))
    output.check(files_named(*job.files))
    start = original.spec
    rules = counted.rules.get("word_rules", 1) if (counted := first_counted(job)) else WORD_RULES
    tally = WordTally.of(start, True, rules)
    size = len(start.id_to_token) if job.max_size is None else job.max_size
    trained, counts, config = _train(job, start, tally, output, size)
    config |= original.settings | given({"max_length": job.max_length})
    files = original.files(trained.spec, [()] * len(trained.entries))
    if job.max_length:
        settings = json.loads(cast(bytes, files.get(SETTINGS, b"{}")))
        files[SETTINGS] = to_json(settings | {"model_max_length": job.max_length})
    vocabulary = trained.as_vocabulary("retrain", counts, size, config, files, original.inputs)
    return saved(vocabulary, output)


def _output(job: TrainingJob, *extra_files: str) -> Output:
    names, inputs = [TOKENIZER, SETTINGS, *extra_files], files_named(*job.files)
    return Output.folder(
        job.out, job.force, names, inputs, private=job.private, work_dir=job.work_dir
    )


def _train(
    job: WordsJob, start: TokenizerSpec, tally: Tally, output: Output, size: int
) -> tuple[Trained, Counts, dict[str, Any]]:
    """Entries of the family of `start`, the words that they come from, and the learner's config."""
    most = job.learn_from or (_UNIGRAM_FROM if start.model.type == "Unigram" else _LEARN_FROM)
    memory.check_entries(job, None, most, start, size)
    counts = counted_words(job, tally, output)
    memory.check_entries(job, counts, most, start, size)
    inner_forms = isinstance(job, FormsJob) and job.inner_forms
    options = EntryOptions(learn_from=most, min_count=job.min_count, inner_forms=inner_forms)
    is_retrained = isinstance(job, RetrainJob)
    trained = train_entries(start, kept_ids(start), counts, size, options, is_retrained)
    return trained, counts, options.changed() | {"learner_rules": LEARNER_RULES, "max_size": size}
