"""The jobs that train a tokenizer: `retrain` a model's pipeline, and the others a stock one."""

import json
from collections.abc import Mapping
from typing import Any, cast

from vocabframe import native
from vocabframe.counts.counts import Counts
from vocabframe.engine import Tally
from vocabframe.errors import Flag, notify
from vocabframe.formats.locating import TOKENIZER
from vocabframe.learners.sampling import text_size
from vocabframe.methods.train import languages, memory, pipelines
from vocabframe.methods.train.replacing import EntryOptions, kept_ids, train_entries
from vocabframe.methods.train.result import Trained
from vocabframe.methods.train.slabs import check_size, train_bpe, train_harris
from vocabframe.methods.train.words import (
    counted_words,
    first_counted,
    split_for,
    stored_split,
)
from vocabframe.model.configs import to_json
from vocabframe.result import Vocabulary
from vocabframe.result.result import saved
from vocabframe.settings import given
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
from vocabframe.tokenizer.pipeline import WORDS
from vocabframe.tokenizer.pretokens import PretokenTally
from vocabframe.tokenizer.roles import SETTINGS
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.splits import USUAL, Phrases
from vocabframe.tokenizer.words import WORD_RULES, WordTally, check_pipeline

LEARNER_RULES = 1  # raised whenever the same counts and settings could give other entries
_LEARN_FROM, _UNIGRAM_FROM = 10 * 10**6, 4 * 10**6  # bytes of distinct words: under 1 GB of memory
_LONG = 1000  # bytes in a token, which only a long run or a repeat gives
_SLOW = 2 * 10**6  # bytes of distinct pre-tokens over which the plain twin takes many seconds


@takes(BpeJob)
def bpe(job: BpeJob) -> Vocabulary:
    """Learn 256 bytes, merges and the reserved strings from a corpus, or from `counts`.

    `max_size` (32,000) includes them all. Of the distinct pre-tokens, `learn_from` bytes (100MB)
    take part, the commonest first. The last `superwords` merges may cross spaces. With `parity`,
    each merge is for the source whose file of one parallel text takes the most tokens.
    """
    options, markers = job.part(BpeOptions), Markers.of(job, FOR_MODELS)
    check_size(options, markers)
    output = _output(job, *[languages.FILE] * bool(job.parity))
    memory.check_words(job, job.learn_from, needed := memory.for_bpe(bool(job.superwords)))
    # llama.cpp knows phrases only with the digits that `words` leaves to them.
    tally = PretokenTally(
        split_for(job, "words", Phrases) if job.superwords else split_for(job, USUAL)
    )
    config, by_language = options.as_json() | markers.as_json(), None
    if job.parity:
        counts, by_language, config["parallel"] = languages.count_languages(job, tally, output)
    else:
        counts = counted_words(job, tally, output)
    memory.check_words(job, job.learn_from, needed, counts)
    if native.kernel("merge") is None and text_size(counts, job.learn_from) > _SLOW:
        notify(
            "slow",
            "merging in plain Python, which is slow; install vocabframe again with a C compiler",
        )
    if job.min_count > 1 and (job.superwords or counts.internal.counted.mix):
        config["learner_rules"] = 2  # in release 0.3.0, `min_count` was of the weights
    start, settings = pipelines.gpt_style(markers, tally.split)
    trained = train_bpe(start, markers, counts, options, job, by_language)
    files = trained.files(settings)
    if by_language:
        files[languages.FILE] = by_language.as_bytes()
    vocabulary = trained.as_vocabulary("bpe", counts, job.max_size, config, files)
    if by_language and len(vocabulary) == job.max_size:
        languages.warn_of_gaps(trained.own["languages"])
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
    memory.check_harris(counts, job.method == "guided", job)
    start, settings = pipelines.harris_style(markers, split)
    trained = train_harris(start, markers, counts, options)
    size, config = 256 + job.segments + len(markers.texts), options.as_json() | markers.as_json()
    return saved(
        trained.as_vocabulary("harris", counts, size, config, trained.files(settings)), output
    )


@takes(UnigramJob)
def unigram(job: UnigramJob) -> Vocabulary:
    """Learn a SentencePiece-style tokenizer with byte fallback from a corpus, or from `counts`."""
    markers, output = Markers.of(job, FOR_MODELS), _output(job)
    split = split_for(job, USUAL) if job.split or job.digits or stored_split(job) else None
    start, settings = pipelines.sentencepiece_style(markers, split.pattern if split else WORDS)
    tally = PretokenTally(split) if split else WordTally.of(start, False)
    trained, counts, config = _train(job, start, tally, output, job.max_size, markers.as_json())
    files = trained.files(settings)
    return saved(trained.as_vocabulary("unigram", counts, job.max_size, config, files), output)


@takes(WordpieceJob)
def wordpiece(job: WordpieceJob) -> Vocabulary:
    """Learn a BERT-style tokenizer, with its vocab.txt, from a corpus or from `counts`."""
    markers, output = Markers.of(job, BERTS), _output(job, "vocab.txt")
    start, settings = pipelines.bert_style(markers, job.lowercase, job.strip_accents)
    tally = WordTally.of(start, False)
    own = markers.as_json() | {"lowercase": job.lowercase}
    if job.strip_accents != job.lowercase:  # settings without it mean that they agree
        own["strip_accents"] = job.strip_accents
    trained, counts, config = _train(job, start, tally, output, job.max_size, own)
    lines = "".join(f"{text}\n" for text in trained.entries["text"])
    files = trained.files(settings) | {"vocab.txt": lines.encode()}
    return saved(trained.as_vocabulary("wordpiece", counts, job.max_size, config, files), output)


@takes(RetrainJob)
def retrain(job: RetrainJob) -> Vocabulary:
    """Learn new entries for a tokenizer, and keep all else of it. No weights are written.

    `tokenizer` is a name on the hub, a folder or a tokenizer.json. `counts` are those of an
    earlier result with the same pipeline.
    """
    from vocabframe.model.original import Original  # which the other jobs need not load

    original = Original.open(job)
    check_pipeline(original.spec)
    output = original.output([SETTINGS] * bool(job.max_length))
    output.check(files_named(*job.files))
    start = original.spec
    rules = counted.rules.get("word_rules", 1) if (counted := first_counted(job)) else WORD_RULES
    tally = WordTally.of(start, True, rules)
    size = len(start.id_to_token) if job.max_size is None else job.max_size
    own = original.settings | given({"max_length": job.max_length})
    trained, counts, config = _train(job, start, tally, output, size, own)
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
    job: WordsJob,
    start: TokenizerSpec,
    tally: Tally,
    output: Output,
    size: int,
    config: Mapping[str, Any],
) -> tuple[Trained, Counts, dict[str, Any]]:
    """Entries of the family of `start`, the words that they come from, and the whole config."""
    most = job.learn_from or (_UNIGRAM_FROM if start.model.type == "Unigram" else _LEARN_FROM)
    memory.check_words(job, most, needed := memory.for_entries(start, size))
    counts = counted_words(job, tally, output)
    memory.check_words(job, most, needed, counts)
    options = EntryOptions(most, job.min_count, isinstance(job, FormsJob) and job.inner_forms)
    trained = train_entries(
        start, kept_ids(start), counts, size, options, isinstance(job, RetrainJob)
    )
    own = {**options.as_json(), "learner_rules": LEARNER_RULES, "max_size": size}
    return trained, counts, {**config, **own}
