"""The jobs that learn entries of any family for a pipeline: a model's own, or a stock one."""

from typing import Any

from vocabframe.settings.base import Setting, Size, StrPath, replace, size, switch, whole
from vocabframe.settings.building import BpeOptions, LearningJob, MarkerOptions, MixOptions
from vocabframe.settings.jobs import FORCE, OUT, PAT_STR, REVISION, SOURCES, CorpusJob, Job
from vocabframe.settings.resizing import ResizingJob

_MAX_SIZE = replace(BpeOptions.options["max_size"])


class TokenizerFirst(Job, kw_only=False):
    tokenizer: StrPath = replace(ResizingJob.options["tokenizer"])


class WordsJob(CorpusJob, MixOptions, kw_only=False):
    source: Any = SOURCES
    out: StrPath | None = OUT
    force: Setting[bool] = FORCE
    counts: Any = replace(LearningJob.options["counts"])
    learn_from: Size[int | None] = size(
        "learn from at most so many bytes of distinct words (default: 10MB; 4MB for Unigram)"
    )


class RetrainJob(TokenizerFirst, WordsJob):
    """Learn new entries for any model's tokenizer, and keep all else of it

    It takes BPE, WordPiece, Unigram and WordLevel, and writes no weights.

    examples:
      vocabframe retrain openai-community/gpt2 czech/ --out gpt2-cs
      vocabframe retrain google-t5/t5-small web/ code/ --weights 1,3 --max-size 16000
    """

    max_size: int | None = whole("entries in all (default: the original's)", 0, common=True)
    revision: str | None = REVISION
    pat_str: str | None = PAT_STR
    max_length: int | None = replace(MarkerOptions.options["max_length"])


class UnigramJob(WordsJob, LearningJob):
    """Learn a SentencePiece-style Unigram tokenizer

    It has <unk>, BOS, any further reserved strings, the 256 bytes and the pieces.

    examples:
      vocabframe unigram corpus/
      vocabframe unigram en/ ja/ --balance 0.5 --max-size 64000 --eos-token '</s>'
    """

    max_size: Setting[int] = _MAX_SIZE


class WordpieceJob(WordsJob, MarkerOptions):
    """Learn a BERT-style WordPiece tokenizer

    It has [PAD], [UNK], [CLS], [SEP], [MASK], any further reserved strings and the pieces.

    examples:
      vocabframe wordpiece corpus/
      vocabframe wordpiece corpus/ --lowercase --max-size 30522 --out bert-mine
    """

    max_size: Setting[int] = _MAX_SIZE
    lowercase: Setting[bool] = switch(
        "lower the case and strip accents, as bert-uncased", common=True
    )
