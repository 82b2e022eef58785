"""The one way in which `Tokenizer`, `encode`, `decode` and `audit` take what they are given."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import tokenizers

from vocabframe.corpus.find.ignored import head_of
from vocabframe.corpus.sources import Source
from vocabframe.engine.codec import Codec
from vocabframe.errors import ConfigError, Flag
from vocabframe.formats.formats import load_tokenizer
from vocabframe.formats.locating import TOKENIZER
from vocabframe.methods import as_vocabulary, method_of
from vocabframe.result import Vocabulary
from vocabframe.result.loading import is_result
from vocabframe.settings import StrPath
from vocabframe.storage.outputs import files_named
from vocabframe.text.hashing import TextHash
from vocabframe.tokenizer.checkpoint import Checkpoint
from vocabframe.tokenizer.codec import TokenizerCodec
from vocabframe.tokenizer.roles import ROLE_FILES, SETTINGS, Configs, Roles
from vocabframe.tokenizer.spec import TokenizerSpec

# Or a tokenizer of transformers, which is not imported to name its type.
AnyTokenizer = Vocabulary | StrPath | tokenizers.Tokenizer


@dataclass(frozen=True)
class Opened:
    codec: Codec  # it takes special tokens' spellings as text
    vocabulary: Vocabulary | None = None  # None for a foreign tokenizer
    inputs: tuple[Source, ...] = ()  # its files, which no output may replace

    @cached_property
    def allowing_special(self) -> Codec:
        return self.codec.allowing_special()

    @cached_property
    def vocabulary_id(self) -> str:
        if self.vocabulary is not None:
            return str(self.vocabulary.header["vocabulary_id"])
        return TextHash().update(spec_of(self).tokens).hexdigest()


def open_tokenizer(given: Any, revision: str | None = None, pat_str: str | None = None) -> Opened:
    """A result of ours, or any other tokenizer: an object, a file, a folder or a hub name."""
    is_named = isinstance(given, str | os.PathLike)
    if is_named and not is_ours(Path(given)):
        return _named(given, revision, pat_str)
    if revision is not None:
        raise ConfigError(f"{Flag('revision')} is for a tokenizer's name on the hub. Leave it out.")
    if pat_str is not None:
        raise ConfigError(f"{Flag('pat_str')} is for a tiktoken file. Leave it out.")
    if is_named or isinstance(given, Vocabulary):
        method = method_of(given)
        return Opened(method.codec(), method.vocabulary, method.vocabulary.internal.inputs)
    tokenizer = getattr(given, "backend_tokenizer", given)  # as transformers wraps it
    if not isinstance(tokenizer, tokenizers.Tokenizer):
        raise ConfigError(
            f"A {type(given).__name__} is no tokenizer. Give a vocabulary, a Hugging Face "
            "tokenizer, or the path or name of one."
        )
    settings: dict[str, Any] = getattr(given, "special_tokens_map", {})
    return open_foreign(TokenizerSpec.from_json(tokenizer.to_str()), {SETTINGS: settings})


def open_foreign(spec: TokenizerSpec, configs: Configs, inputs: tuple[Source, ...] = ()) -> Opened:
    return Opened(
        TokenizerCodec(spec.with_markers_as_text(), Roles.of(spec, configs)), None, inputs
    )


def ours_or_foreign(given: Any) -> Vocabulary | Opened:
    """A result of ours is not opened for encoding, which one of its files alone may not allow."""
    if isinstance(given, Vocabulary | Opened):
        return given
    if isinstance(given, str | os.PathLike) and is_ours(Path(given)):
        return as_vocabulary(given)
    return open_tokenizer(given)


def spec_of(opened: Opened) -> TokenizerSpec:
    assert isinstance(opened.codec, TokenizerCodec)
    return opened.codec.spec


def is_ours(path: Path) -> bool:
    if not path.is_dir():  # one file of a result may have been given any name
        is_header = head_of(path).partition(b'"entries"')[0].count(b'"vocabulary_id":')
        return is_result(path) or path.suffix == ".parquet" or bool(is_header)
    is_damaged = any(path.glob("vocabulary.*")) and not (path / TOKENIZER).exists()
    return is_result(path) or is_damaged


def _named(name: StrPath, revision: str | None, pat_str: str | None) -> Opened:
    spec = load_tokenizer(name, revision, pat_str)
    checkpoint = cast(Checkpoint, spec.checkpoint)
    files = map(checkpoint.path, checkpoint.present("*.json", "merges.txt", "*.jinja"))
    configs = {name: checkpoint.json(name) for name in ROLE_FILES}
    return open_foreign(spec, configs, files_named(checkpoint.tokenizer_file, *files))
