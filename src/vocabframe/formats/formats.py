"""The table of formats, and opening a tokenizer's file by what it is."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from vocabframe.corpus.find.ignored import head_of
from vocabframe.errors import ArtifactError, ConfigError, Flag, Place
from vocabframe.formats import sentencepiece, tiktoken, transformers
from vocabframe.formats.base import Configured, Written
from vocabframe.formats.gguf import reading, writing
from vocabframe.formats.locating import TEKKEN, TOKENIZER, open_checkpoint
from vocabframe.settings import StrPath
from vocabframe.tokenizer.checkpoint import Checkpoint, read_bytes, read_text
from vocabframe.tokenizer.roles import SETTINGS
from vocabframe.tokenizer.spec import TokenizerSpec


@dataclass(frozen=True)
class Format:
    start: bytes  # a regex for the first bytes of its files
    names: tuple[str, ...]  # of its files, for those whose first bytes say nothing
    read: Callable[[Checkpoint], Configured]
    write: Callable[[Configured], Written] | None = None


FORMATS = {
    "gguf": Format(b"GGUF", ("*.gguf",), reading.read, writing.write),
    "tiktoken": Format(
        rb"(?:[\w+/=]+ \d+\r?\n){0,99}?[\w+/]{2}== \d",
        ("*.tiktoken",),
        tiktoken.read,
        tiktoken.write,
    ),
    "sentencepiece": Format(
        rb"(?s)\n.\n.{2,127}?[\x15\x18]", ("*.model",), sentencepiece.read, sentencepiece.write
    ),
    "merges": Format(
        b"#version: ", (transformers.TOKENS, transformers.MERGES), transformers.read_merges
    ),
    "words": Format(
        rb"(?:.*\n){0,999}?\[UNK\]\r?\n\[CLS\]\r?\n", (transformers.WORDS,), transformers.read_words
    ),
}
_OURS = rb'\s*\{\s*"(version|added_tokens|model)"\s*:\s*["\[{]'  # a tokenizer.json by any name
# What else people take for a tokenizer, by its first bytes, and the way out.
_NAME_IT = "Name the model's folder, or the tokenizer's file"
_MISTAKES = {
    rb"\Z": "empty. Fetch it again",
    rb"version https://git-lfs": "a pointer of Git LFS. Fetch the file with `git lfs pull`",
    rb"\x80[\x02-\x05]": f"a pickle, which could run code and is never opened. {_NAME_IT}",
    rb"PK\x03\x04": f"a zip archive, or PyTorch's weights. {_NAME_IT}",
    rb"\x1f\x8b|\x28\xb5\x2f\xfd|BZh\d|\xfd7zXZ": "compressed. Unpack it first",
    rb'(?s).{4}\0{4}\{"': f"a safetensors file, which has weights alone. {_NAME_IT}",
    rb"lmgg|fmgg|tjgg": "in GGML's format from before GGUF. Name the model's tokenizer.json",
    rb"(?i)\s*<(!doctype|html)": "a web page. Fetch the raw file",
    rb"<\w+>\t0\r?\n": "SentencePiece's list of pieces. Name the .model beside it",
    rb"\xff\xfe|\xfe\xff": "in UTF-16. Save it as UTF-8",
}


def load_tokenizer(
    source: StrPath, revision: str | None = None, pat_str: str | None = None
) -> TokenizerSpec:
    checkpoint = replace(open_checkpoint(source, revision), pat_str=pat_str)
    format = format_of(checkpoint.tokenizer_file)
    if format is None:
        _refuse_others(checkpoint.tokenizer_file)
    if pat_str is not None and format is not FORMATS["tiktoken"]:
        raise ConfigError(
            f"{Place(checkpoint.name)} is no tiktoken file. Leave out {Flag('pat_str')}."
        )
    if format is None:
        spec = TokenizerSpec.from_json(read_text(checkpoint.tokenizer_file), checkpoint)
    else:
        read = format.read(checkpoint)
        has_class = checkpoint.present("config.json")
        stated = checkpoint.json(SETTINGS)
        usual = {} if has_class else {"tokenizer_class": "PreTrainedTokenizerFast"}
        checkpoint = replace(checkpoint, settings={**usual, **stated, **read.settings})
        spec = replace(read.spec, checkpoint=checkpoint).checked()
    # transformers appends the tokens that the configs add, and the model has rows for them.
    declared = checkpoint.declared_tokens()
    known = spec.find(token.content for token in declared)
    return spec.with_added([token for token in declared if token.content not in known])


def format_of(path: Path, *, by_name: bool = True) -> Format | None:
    """By its content first, since Llama 2 and Llama 3 both have a tokenizer.model."""
    head = _head(path)
    if any(re.match(start, head) for start in (_OURS, *_MISTAKES)):
        return None
    known = [format for format in FORMATS.values() if re.match(format.start, head)]
    named = [format for format in FORMATS.values() if any(map(path.match, format.names))]
    return next(iter(known + named * by_name), None)


def refuse_foreign_tokenizer(path: Path) -> None:
    """For a command that needs counts, at a path that holds no result of ours."""
    files = [path]
    if len(path.parts) == 2 and not path.parent.exists():
        raise ArtifactError(
            f"{Place(path)}: No such file or directory. Give the folder that a build wrote. For a "
            f"tokenizer on the hub, which holds no counts, run `vocabframe audit {path} SOURCE`."
        )
    if path.is_dir():  # a corpus may have a tokenizer among its files
        files = sorted(path.iterdir())
        if files[3:] and not {"config.json", "tokenizer_config.json"} & {f.name for f in files}:
            return
    for file in files:
        is_json = file.name == TOKENIZER or re.match(rb'(?s)\{.{,999}"added_tokens"', _head(file))
        if file.is_file() and (is_json or format_of(file, by_name=False)):
            raise ArtifactError(
                f"{Place(path)} is a tokenizer from elsewhere, which holds no counts. "
                f"To see how it suits a corpus, run `vocabframe audit {path} SOURCE`."
            )


def _head(path: Path) -> bytes:
    return head_of(path).removeprefix(b"\xef\xbb\xbf")


def _refuse_others(path: Path) -> None:
    if not path.is_file():  # such as a pipe, which cannot be read twice
        return
    head = _head(path)
    for start, what in _MISTAKES.items():
        if re.match(start, head) and (head or not read_bytes(path)):
            raise ConfigError(f"{Place(path)} is {what}.")
    if path.name == TEKKEN:
        raise ConfigError(f"{Place(path)} is Mistral's {TEKKEN}. Name the model's {TOKENIZER}.")
    if path.name == TOKENIZER:
        return
    content = None
    with suppress(ValueError, RecursionError):
        content = json.loads(head)
    is_other_json = isinstance(content, dict) and "model" not in content
    if is_other_json or not (path.suffix == ".json" or head.lstrip().startswith(b"{")):
        raise ConfigError(
            f"{Place(path)} is "
            f"{'JSON' if is_other_json else 'binary data' if 0 in head else 'text'}, and no "
            "tokenizer. Name a tokenizer.json, a SentencePiece model, a vocab.txt, a vocab.json "
            "with merges.txt beside it, a tiktoken file or a GGUF first, and any corpus after it."
        )
