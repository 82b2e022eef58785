"""Finds the files of a tokenizer and its model: in a folder, on the hub, or one file alone."""

import fnmatch
import glob
import os
import re
from dataclasses import replace
from pathlib import Path

from vocabframe.errors import ConfigError, Flag, MissingExtraError, Place, require, words_of
from vocabframe.settings import StrPath
from vocabframe.show.text import some
from vocabframe.tokenizer.checkpoint import Checkpoint, download, hub_errors
from vocabframe.tokenizer.roles import ROLE_FILES

TOKENIZER, TEKKEN = "tokenizer.json", "tekken.json"
TEMPLATES = ("chat_template.jinja", "additional_chat_templates/*.jinja")
# Files that hold token IDs, and so are rewritten.
CONFIGS = (
    "config.json",
    "generation_config.json",
    "preprocessor_config.json",
    "processor_config.json",
    "tokenizer_config.json",
)
# Files that hold none, and so are copied. vocab.txt, merges.txt and SentencePiece models are in
# neither list: they describe the vocabulary, and are written anew.
COMPANIONS = (
    "special_tokens_map.json",
    "normalizer.json",
    "*quant*_config.json",
    "video_preprocessor_config.json",
    "chat_template.json",
    *TEMPLATES,
    "LICENSE*",
    "NOTICE*",
)
SENTENCE_CONFIG = "config_sentence_transformers.json"
SENTENCE_FILES = ("modules.json", SENTENCE_CONFIG, "sentence_*_config.json")
# Those that decide the IDs and roles. A cache that `AutoTokenizer` filled has no others.
_ESSENTIAL = (TOKENIZER, "added_tokens.json", *ROLE_FILES[:3])
# Where a folder has no tokenizer.json, the first of these that it has.
_OTHERS = ("merges.txt", "vocab.txt", "*.model", "*.tiktoken", "vocab.json", "*.gguf", TEKKEN)
_SUFFIXES = (".json", ".txt", ".model", ".tiktoken", ".gguf")  # of files, and not of repositories
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


def open_checkpoint(source: StrPath, revision: str | None = None) -> Checkpoint:
    """Find a tokenizer. A path that exists wins over a repository of the same name."""
    if not isinstance(source, str | os.PathLike):
        raise ConfigError(
            f"A {type(source).__name__} is no name or path. Save the tokenizer, and give its "
            "folder or its tokenizer.json."
        )
    name, path = os.fspath(source), Path(source).expanduser()
    if name and path.exists():
        if revision is not None:
            raise ConfigError(
                f"{Place(name)} is a local path, and {Flag('revision')} is for names on the hub."
            )
        path = path.absolute()  # the weights are read later, perhaps from another working folder
        if not path.is_dir():
            return Checkpoint(name, path)
        checkpoint = Checkpoint(name, path / TOKENIZER, path)
    elif isinstance(source, str) and _HUB_NAME.fullmatch(name) and not name.endswith(_SUFFIXES):
        checkpoint = _on_hub(name, revision)
    else:
        raise ConfigError(
            f"{Place(name)}: no such file or folder. "
            "Name a tokenizer's file, a folder that holds one, or a repository on the hub."
        )
    if checkpoint.tokenizer_file.is_file():
        return checkpoint
    return replace(checkpoint, tokenizer_file=checkpoint.path(_other_file(checkpoint)))


def _other_file(checkpoint: Checkpoint) -> str:
    """In place of tokenizer.json. On the hub, only what is chosen is downloaded."""
    try:
        listing = checkpoint.listing()
    except ConfigError:
        if not (listing := checkpoint.present(*_OTHERS)):  # or else the cache will do
            raise
    for pattern in _OTHERS:
        found = [name for name in fnmatch.filter(listing, pattern) if "/" not in name]
        if found[1:]:
            raise ConfigError(
                f"{Place(checkpoint.name)} has several tokenizer files: {some(found)}. "
                "Name one on this disk."
            )
        if found:
            needed = (found[0], f"{found[0]}.json", "vocab.json")
            if not set(needed) & set(listing) <= set(checkpoint.present(*map(glob.escape, needed))):
                checkpoint.find(*map(glob.escape, needed))
            return found[0]
    raise ConfigError(
        f"{Place(checkpoint.name)} has no {TOKENIZER}, and no other tokenizer file that can be "
        "read. Name the vocabulary or tokenizer first, and any corpus after it; or load the "
        "tokenizer in transformers, and call save_pretrained() to make one."
    )


def _on_hub(name: str, revision: str | None) -> Checkpoint:
    try:
        not_cached = require("huggingface_hub.errors", "trim").LocalEntryNotFoundError
    except MissingExtraError as error:
        raise MissingExtraError(
            f"{Place(name)}: no such file or folder. Is it on the hub? {words_of(error)}"
        ) from None
    shortfall = None
    with hub_errors(name):
        try:
            folder = download(name, revision, (*_ESSENTIAL, *SENTENCE_FILES, *CONFIGS, *COMPANIONS))
        except not_cached as error:
            try:
                folder, shortfall = download(name, revision, _ESSENTIAL, True), str(error)
            except not_cached:
                raise error from None
    return Checkpoint(name, folder / TOKENIZER, folder, folder.name, shortfall)
