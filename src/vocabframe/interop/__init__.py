"""Other programs' tokenizer files: a module for each format, and the one table that names them."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from vocabframe.corpus.find.litter import head_of
from vocabframe.errors import ConfigError, MissingExtraError, Place, notify
from vocabframe.interop import sentencepiece, tiktoken, transformers
from vocabframe.interop.gguf import tokenizer as gguf
from vocabframe.interop.portable import Portable, Read, UnfitError, Written
from vocabframe.settings import StrPath
from vocabframe.storage.staging import Content
from vocabframe.subword import exact_json
from vocabframe.subword.locating import Checkpoint, open_checkpoint
from vocabframe.subword.spec import TokenizerSpec


@dataclass(frozen=True)
class Format:
    start: bytes  # a regex for the first bytes of its files
    read: Callable[[Checkpoint], Read]
    names: tuple[str, ...] = ()  # of its files, if their first bytes are not enough
    write: Callable[[Portable], Written] | None = None
    consumer: str = ""  # what checks an export


FORMATS = {
    "gguf": Format(b"GGUF", gguf.read, (), gguf.write, "llama.cpp's llama-tokenize"),
    "tiktoken": Format(
        rb"[\w+/]{2}[\w+/=]{2,} \d+\r?\n[\w+/=]{4,} \d",
        tiktoken.read,
        (),
        tiktoken.write,
        "tiktoken",
    ),
    "sentencepiece": Format(
        rb"(?s)\n.\n[^\n].{1,127}?[\x15\x18]", sentencepiece.read, (), sentencepiece.write
    ),
    "merges": Format(b"", transformers.read_merges, (transformers.TOKENS, transformers.MERGES)),
    "words": Format(b"", transformers.read_words, (transformers.WORDS, "*[-_.]vocab.txt")),
}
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
    rb'\{\s*"config":\s*\{\s*"pattern"': "Mistral's tekken.json. Name the model's tokenizer.json",
}


def load_tokenizer(
    source: StrPath, revision: str | None = None, pat_str: str | None = None
) -> TokenizerSpec:
    """A tokenizer in any format: a file, a folder that holds one, or a name on the hub."""
    checkpoint = replace(open_checkpoint(source, revision), pat_str=pat_str)
    format = format_of(checkpoint.tokenizer_file)
    if pat_str is not None and format is not FORMATS["tiktoken"]:
        raise ConfigError(Place(checkpoint.name), " is no tiktoken file, and has its own pattern.")
    if format is None:
        _refuse_others(checkpoint.tokenizer_file)
        return TokenizerSpec.at(checkpoint)
    read = format.read(checkpoint)
    has_class = bool(checkpoint.present("config.json"))
    settings = ({} if has_class else {"tokenizer_class": "PreTrainedTokenizerFast"}) | read.settings
    text = exact_json.dumps(read.document) + "\n"
    del read  # as large as what is now made of it
    return TokenizerSpec.at(replace(checkpoint, settings=settings), text)


def format_of(path: Path) -> Format | None:
    """By its content first, since Llama 2 and Llama 3 both have a tokenizer.model."""
    head = head_of(path).removeprefix(b"\xef\xbb\xbf")
    if any(re.match(start, head) for start in _MISTAKES):
        return None
    for format in FORMATS.values():
        if any(map(path.match, format.names)) if format.names else re.match(format.start, head):
            return format
    return None


def _refuse_others(path: Path) -> None:
    if not path.is_file():  # such as a pipe, which cannot be read twice
        return
    head = head_of(path).removeprefix(b"\xef\xbb\xbf")
    for start, what in _MISTAKES.items():
        if re.match(start, head):
            raise ConfigError(Place(path), f" is {what}.")
    with suppress(ValueError, RecursionError):
        if (
            isinstance(small := json.loads(head), dict)
            and "model" not in small
            and path.name != "tokenizer.json"
        ):
            raise ConfigError(
                Place(path), f" holds settings or data, and no tokenizer. {_NAME_IT}."
            )
    if path.suffix != ".json" and not head.lstrip().startswith((b"{", b"\xff\xfe", b"\xfe\xff")):
        raise ConfigError(
            Place(path),
            f" is {'binary data' if 0 in head else 'text'}, and no tokenizer. Name a "
            "tokenizer.json, a SentencePiece model, vocab.txt, vocab.json, a tiktoken file or a "
            "GGUF first, and any corpus after it.",
        )


def sibling_names(checkpoint: Checkpoint | None) -> list[str]:
    """The original's files that state its tokens once more, beside tokenizer.json or without it."""
    if checkpoint is None:
        return []
    patterns = ("*.model", transformers.WORDS, transformers.TOKENS, transformers.MERGES)
    if checkpoint.folder is None:
        paths = [checkpoint.tokenizer_file]
    else:
        try:
            paths = list(map(checkpoint.path, checkpoint.find(*patterns)))
        except ConfigError:  # the hub is out of reach, and the cache will do
            paths = list(map(checkpoint.path, checkpoint.present(*patterns)))
    names: dict[str, None] = {}
    for path in paths:
        format = format_of(path)
        if format is FORMATS["sentencepiece"]:
            names[path.name] = None
        elif format is FORMATS["words"]:
            names[transformers.WORDS] = None
        elif format and (path.parent / transformers.MERGES).exists():
            names |= dict.fromkeys(format.names)
    return list(names)


def siblings(new: Portable, checkpoint: Checkpoint, names: list[str]) -> dict[str, Content]:
    """Those files for a new tokenizer. One that would not give its IDs is left out, and told."""
    files: dict[str, Content] = {}
    kind = new.spec.model_type
    for name in names:
        try:
            if name == transformers.WORDS:
                files |= transformers.write_words(new.spec) if kind == "WordPiece" else {}
            elif name == transformers.MERGES:
                files |= transformers.write_merges(new.spec) if kind == "BPE" else {}
            elif name != transformers.TOKENS:
                like = checkpoint.tokenizer_file.with_name(name)
                files[name] = sentencepiece.write(new, like).content
        except (UnfitError, MissingExtraError, ConfigError) as error:
            notify("left_out", f"{name} is not written anew. ", error)
    return files
