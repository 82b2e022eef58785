"""The jobs that put a vocabulary to use."""

from collections.abc import Sequence
from typing import Any

from vocabframe.errors import Flag, UsageError
from vocabframe.settings.base import (
    Setting,
    StrPath,
    Texts,
    argument,
    choice,
    option,
    replace,
    share,
    switch,
    text,
    texts,
    whole,
)
from vocabframe.settings.checks import check_whole
from vocabframe.settings.jobs import (
    ANY_TOKENIZER,
    FORCE,
    PAT_STR,
    REVISION,
    SOURCES,
    CorpusJob,
    Job,
    ReadingJob,
)

_FORMATS = ("huggingface", "sentencepiece", "gguf", "tiktoken", "vocab-txt", "csv", "gensim")


class EncodeJob(CorpusJob, kw_only=False):
    """Turn text into IDs

    Without --out, the bytes of one file or of standard input are one document, taken as they are.
    With --out, the sources are read as a corpus, and the IDs go to files for training.

    examples:
      echo 'Unbelievably simple' | vocabframe encode output
      vocabframe encode output notes.txt --no-bos
      vocabframe encode output corpus/ --out tokens.bin     tokens.bin.json describes the files
      vocabframe encode openai-community/gpt2 corpus/ --out t.bin --validation 0.01
      vocabframe encode output table/ --out tokens/         Parquet parts, with the other columns
      vocabframe encode output web/ code/ --weights 1,2.5 --layout megatron --out t.bin
    """

    vocabulary: Any = replace(ANY_TOKENIZER, keys=("folder",))
    source: Any = replace(SOURCES, help="the text, or a corpus (default: standard input)")
    out: StrPath | None = option(
        "the token file, or a folder or URL for Parquet parts",
        "FILE|DIR/",
        path="place",
        common=True,
    )
    bos: bool | None = switch(
        "begin each document with BOS, or leave out all marks (default: the tokenizer's own)",
        None,
        negatable=True,
        common=True,
    )
    eos: bool | None = switch(
        "end each document with EOS (default: where a token file's readers need it)",
        None,
        negatable=True,
        common=True,
    )
    allow_special: bool | None = switch(
        "read a marker's spelling as that token, or as text", None, negatable=True
    )
    validation: float | None = share(
        "set this share of the documents aside", zero=True, common=True
    )
    layout: str | None = choice(
        "whose reader the files suit (default: parquet for .parquet or a folder, else flat)",
        ("flat", "megatron", "datatrove", "parquet"),
        common=True,
    )
    keep: Texts = texts("a column to keep in Parquet (default: all but the text)", "COLUMN")
    chat: str | None = text("the field of roles and contents (default: messages)", "FIELD")
    shard_tokens: int | None = whole("end a file at the last whole document within N tokens")
    shuffle: int | str | None = option(
        "put the documents in a random order (default: 0 where a weight repeats them)",
        "SEED|none",
        lambda name, seed: seed if seed == "none" else check_whole(name, seed, 0),
        parse=lambda word: int(word) if word.isdecimal() else word,
        common=True,
    )
    weights: str | Sequence[float | str] | None = option(
        "how often each source's documents are written, such as 1,2.5,0.1", "W,W,..."
    )
    revision: str | None = REVISION
    pat_str: str | None = PAT_STR
    force: Setting[bool] = FORCE

    def check_for_one_text(self) -> None:
        own = ("validation", "layout", "shard_tokens", "shuffle", "weights", "keep", "chat")
        for name in sorted(self.given.keys() & {*ReadingJob.options, *own} - {"progress"}):
            raise UsageError(f"{Flag(name)} needs {Flag('out')}, since it is for a corpus.")


class DecodeJob(Job, kw_only=False):
    """Turn IDs back into text

    The marks that encode added are dropped. Each document of a token file begins on a new line.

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
    pat_str: str | None = PAT_STR


class ExportJob(Job, kw_only=False):
    """Write a vocabulary or a tokenizer for another tool, with the same IDs

    examples:
      vocabframe export output --format huggingface --out for_hf/tokenizer.json
      vocabframe export output --format tiktoken --out bpe.tiktoken      and bpe.tiktoken.json
      vocabframe export google-t5/t5-small --format sentencepiece --out spiece.model
      vocabframe export model --format gguf --converter llama.cpp --out model.gguf
      vocabframe export trimmed --format gguf --base original.gguf --out trimmed.gguf
      vocabframe export output --format csv --out vocabulary.csv
    """

    vocabulary: Any = ANY_TOKENIZER
    format: str = replace(
        choice("", _FORMATS, required=True), help=f"one of {', '.join(_FORMATS)}", metavar="NAME"
    )
    out: StrPath = option("the file to write", "FILE", required=True)
    base: StrPath | None = option(
        "the original model's GGUF, from which to write a whole model", "FILE", path="file"
    )
    converter: StrPath | None = option(
        "llama.cpp's convert_hf_to_gguf.py or its folder, with which to write a whole model",
        "PATH",
        path="file",
    )
    revision: str | None = REVISION
    pat_str: str | None = PAT_STR
    force: Setting[bool] = FORCE
