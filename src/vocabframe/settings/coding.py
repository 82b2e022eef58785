"""The jobs that put a vocabulary to use."""

from typing import Any

from vocabframe.settings.base import (
    Setting,
    StrPath,
    argument,
    but,
    choice,
    option,
    share,
    switch,
)
from vocabframe.settings.jobs import ANY_TOKENIZER, FORCE, RESULT, REVISION, SOURCES, CorpusJob, Job


class EncodeJob(CorpusJob, kw_only=False):
    """Turn text into IDs

    Without --out, the bytes of one file or of standard input are one document, taken as they are.
    With --out, the sources are read as a corpus, and the IDs go to a flat file for training.

    examples:
      echo 'Unbelievably simple' | vocabframe encode output
      vocabframe encode output notes.txt --no-bos
      vocabframe encode output corpus/ --out tokens.bin     tokens.bin.json describes the files
      vocabframe encode openai-community/gpt2 corpus/ --out t.bin --no-bos --eos --validation 0.01
    """

    vocabulary: Any = but(ANY_TOKENIZER, keys=("folder",))
    source: Any = but(SOURCES, help="the text, or a corpus (default: standard input)")
    out: StrPath | None = option(
        "write little-endian uint16 here, or uint32 where needed", "FILE", path="place", common=True
    )
    bos: Setting[bool] = switch("put no BOS before a document", True, common=True)
    eos: Setting[bool] = switch("end each document with EOS", common=True)
    allow_special: Setting[bool] = switch("read reserved spellings as those tokens")
    validation: float | None = share(
        "set this share of the documents aside", zero=True, common=True
    )
    revision: str | None = REVISION
    force: Setting[bool] = FORCE


class DecodeJob(Job, kw_only=False):
    """Turn IDs back into text

    BOS is dropped and nothing is added, not even a line end.

    examples:
      vocabframe encode output notes.txt | vocabframe decode output
      vocabframe decode output tokens.bin
    """

    vocabulary: Any = ANY_TOKENIZER
    ids: Any = argument(
        "the IDs; in a file, separated by blanks or as encode wrote them",
        "FILE",
        command_default="-",
    )
    revision: str | None = REVISION


class ExportJob(Job, kw_only=False):
    """Write a vocabulary for another tool, with the same IDs

    examples:
      vocabframe export output --format huggingface --out for_hf/tokenizer.json
      vocabframe export output --format tiktoken --out bpe.tiktoken      and bpe.tiktoken.json
      vocabframe export output --format csv --out vocabulary.csv
    """

    vocabulary: Any = RESULT
    format: str = choice(
        "whom it is for", ("huggingface", "vocab-txt", "csv", "gensim", "tiktoken"), required=True
    )
    out: StrPath = option("the file to write", "FILE", required=True)
    force: Setting[bool] = FORCE
