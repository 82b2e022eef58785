"""Opens a tokenizer's file by what it is."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Self

from vocabframe.corpus.find.ignored import head_of
from vocabframe.errors import ArtifactError, ConfigError, Flag, Place
from vocabframe.formats import sentencepiece, tiktoken, transformers
from vocabframe.formats.base import damaged
from vocabframe.formats.gguf import reading
from vocabframe.formats.locating import TEKKEN, TOKENIZER, open_checkpoint
from vocabframe.formats.transformers import MERGES, TOKENS, WORDS
from vocabframe.settings import StrPath
from vocabframe.tokenizer import spec as model
from vocabframe.tokenizer.checkpoint import read_text
from vocabframe.tokenizer.roles import SETTINGS

# By the usual name of a format's file: a regex for its first bytes, and its reader.
_FORMATS = {
    TOKENIZER: (rb'(?s)\s*\{.{,999}"added_tokens"\s*:\s*\[', None),
    "*.gguf": (b"GGUF", reading.read),
    "*.tiktoken": (rb"(?:[\w+/=]+ \d+\r?\n){0,99}?[\w+/]{2}== \d", tiktoken.read),
    "*.model": (rb"(?s)\n.\n.{2,127}?[\x15\x18]", sentencepiece.read),
    MERGES: (b"#version: ", transformers.read_merges),
    TOKENS: (b"(?!)", transformers.read_merges),
    WORDS: (rb"(?:.*\n){0,999}?\[UNK\]\r?\n\[CLS\]\r?\n", transformers.read_words),
}


class TokenizerSpec(model.TokenizerSpec):
    """A tokenizer. Make one with `TokenizerSpec.load` or `TokenizerSpec.from_json`."""

    @classmethod
    def load(cls, source: StrPath, revision: str | None = None, pat_str: str | None = None) -> Self:
        """Load a tokenizer of any format from a name on the hub, a folder or a file."""
        loaded = cls.__new__(cls)
        vars(loaded).update(vars(load_tokenizer(source, revision, pat_str)))
        return loaded


def load_tokenizer(
    source: StrPath, revision: str | None = None, pat_str: str | None = None
) -> model.TokenizerSpec:
    checkpoint = replace(open_checkpoint(source, revision), pat_str=pat_str)
    path, format = checkpoint.tokenizer_file, format_of(checkpoint.tokenizer_file)
    if (head := head_of(path)).startswith(b"version https://git-lfs"):
        raise ConfigError(f"{Place(path)} is a pointer of Git LFS. Fetch it with `git lfs pull`.")
    if path.name == TEKKEN:
        raise ConfigError(f"{Place(path)} is Mistral's {TEKKEN}. Name the model's {TOKENIZER}.")
    if format is None and path.is_file() and not re.search(rb'"(vocab|added_tokens)"\s*:', head):
        raise ConfigError(
            f"{Place(path)} is no tokenizer. Name a tokenizer.json, a SentencePiece model, a "
            "vocab.txt, a vocab.json with merges.txt beside it, a tiktoken file or a GGUF, "
            "unpacked, and any corpus after it."
        )
    if pat_str is not None and format != "*.tiktoken":
        raise ConfigError(f"{Place(path)} is no tiktoken file. Leave out {Flag('pat_str')}.")
    if (reader := _FORMATS[format or TOKENIZER][1]) is None:
        spec = model.TokenizerSpec.from_json(read_text(path), checkpoint)
    else:
        try:
            read, has_class = reader(checkpoint), checkpoint.present("config.json")
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise damaged(path, f"{format} file".removeprefix("*"), error) from None
        usual = {} if has_class else {"tokenizer_class": "PreTrainedTokenizerFast"}
        settings = {**usual, **checkpoint.json(SETTINGS), **read.settings}
        checkpoint = replace(checkpoint, settings=settings)
        spec = replace(read.spec, checkpoint=checkpoint).checked()
    # transformers appends the tokens that the configs add, and the model has rows for them.
    declared = checkpoint.declared_tokens()
    known = spec.find(token.content for token in declared)
    return spec.with_added([token for token in declared if token.content not in known])


def format_of(path: Path, *, by_name: bool = True) -> str | None:
    """By its content first, since Llama 2 and Llama 3 both have a tokenizer.model."""
    head = head_of(path).removeprefix(b"\xef\xbb\xbf")
    known = [name for name, (start, _) in _FORMATS.items() if re.match(start, head)]
    return next(iter(known + list(filter(path.match, _FORMATS)) * by_name), None)


def refuse_foreign_tokenizer(path: Path) -> None:
    """For a command that needs counts, at a path that holds no result of ours."""
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    if files[3:] and not {"config.json", SETTINGS} & {file.name for file in files}:
        return  # a corpus may have a tokenizer among its files
    if any(format_of(file, by_name=False) for file in files):
        raise ArtifactError(
            f"{Place(path)} is a tokenizer from elsewhere, which holds no counts. "
            f"To see how it suits a corpus, run `vocabframe audit {path} SOURCE`."
        )
