"""The one way in which `Tokenizer`, `encode`, `export` and `audit` take what they are given."""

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
from vocabframe.formats.base import templates_in
from vocabframe.formats.formats import load_tokenizer
from vocabframe.formats.locating import TEMPLATES, TOKENIZER
from vocabframe.methods import as_vocabulary, method_of
from vocabframe.result import Vocabulary
from vocabframe.result.loading import is_result
from vocabframe.result.result import file_bytes
from vocabframe.settings import StrPath
from vocabframe.storage.outputs import files_named
from vocabframe.text.hashing import TextHash
from vocabframe.tokenizer.checkpoint import Checkpoint, read_bytes
from vocabframe.tokenizer.codec import TokenizerCodec
from vocabframe.tokenizer.roles import ROLE_FILES, SETTINGS, Configs, Roles, stored_configs
from vocabframe.tokenizer.spec import TokenizerSpec

# Or a tokenizer of transformers, which is not imported to name its type.
AnyTokenizer = Vocabulary | StrPath | tokenizers.Tokenizer


@dataclass(frozen=True)
class Opened:
    source: Vocabulary | TokenizerSpec  # a result of ours, or a foreign tokenizer
    configs: Configs
    inputs: tuple[Source, ...] = ()  # its files, which no output may replace
    folder: Path | None = None  # if it was opened by its folder, or by its name on the hub

    @property
    def vocabulary(self) -> Vocabulary | None:
        return self.source if isinstance(self.source, Vocabulary) else None

    @cached_property
    def codec(self) -> Codec:
        """It takes special tokens' spellings as text. One file of a result alone may have none."""
        if isinstance(self.source, Vocabulary):
            return method_of(self.source).codec()
        return TokenizerCodec(self.source, Roles.of(self.source, self.configs))

    @cached_property
    def allowing_special(self) -> Codec:
        return self.codec.allowing_special()

    @property
    def spec(self) -> TokenizerSpec:
        """Of any tokenizer but a vocabulary of words."""
        return cast(TokenizerCodec, self.codec).spec

    @cached_property
    def vocabulary_id(self) -> str:
        if isinstance(self.source, Vocabulary):
            return str(self.source.header["vocabulary_id"])
        return TextHash().update(self.source.tokens).hexdigest()

    @cached_property
    def templates(self) -> dict[str, str]:
        """Its chat templates by name. As in transformers, files win over the settings."""
        files = {}
        if self.folder:
            files = {p.stem: read_bytes(p) for each in TEMPLATES for p in self.folder.glob(each)}
        elif (ours := self.vocabulary) is not None:
            names = (name for name in ours.internal.files if any(map(Path(name).match, TEMPLATES)))
            files = {Path(name).stem: file_bytes(ours, name, as_written=False) for name in names}
        found = {
            "default" if name == "chat_template" else name: data.decode("utf-8-sig", "replace")
            for name, data in sorted(files.items())
        }
        return found or templates_in(self.configs.get(SETTINGS, {}))


def open_tokenizer(given: Any, revision: str | None = None, pat_str: str | None = None) -> Opened:
    """A result of ours, or any other tokenizer: an object, a file, a folder or a hub name."""
    if isinstance(given, Opened):
        return given
    is_named = isinstance(given, str | os.PathLike)
    if is_named and not _is_ours(Path(given)):
        return open_foreign(given, revision, pat_str)
    if revision is not None:
        raise ConfigError(f"{Flag('revision')} is for a tokenizer's name on the hub. Leave it out.")
    if pat_str is not None:
        raise ConfigError(f"{Flag('pat_str')} is for a tiktoken file. Leave it out.")
    if is_named or isinstance(given, Vocabulary):
        ours = as_vocabulary(given)
        folder = Path(given) if is_named and os.path.isdir(given) else None
        return Opened(ours, stored_configs(ours), ours.internal.inputs, folder)
    tokenizer = getattr(given, "backend_tokenizer", given)  # as transformers wraps it
    if not isinstance(tokenizer, tokenizers.Tokenizer):
        raise ConfigError(
            f"A {type(given).__name__} is no tokenizer. Give a vocabulary, a Hugging Face "
            "tokenizer, or the path or name of one."
        )
    settings = dict(getattr(given, "special_tokens_map", {}))
    settings |= {"chat_template": t} if (t := getattr(given, "chat_template", None)) else {}
    spec = TokenizerSpec.from_json(tokenizer.to_str())
    return Opened(spec.with_markers_as_text(), {SETTINGS: settings})


def open_foreign(name: StrPath, revision: str | None = None, pat_str: str | None = None) -> Opened:
    spec = load_tokenizer(name, revision, pat_str).with_markers_as_text()
    checkpoint = cast(Checkpoint, spec.checkpoint)
    files = map(checkpoint.path, checkpoint.present("*.json", "merges.txt", "*.jinja"))
    configs = {name: checkpoint.json(name) for name in ROLE_FILES}
    return Opened(spec, configs, files_named(checkpoint.tokenizer_file, *files), checkpoint.folder)


def _is_ours(path: Path) -> bool:
    if not path.is_dir():  # one file of a result may have been given any name
        is_header = head_of(path).partition(b'"entries"')[0].count(b'"vocabulary_id":')
        return is_result(path) or path.suffix == ".parquet" or bool(is_header)
    is_damaged = any(path.glob("vocabulary.*")) and not (path / TOKENIZER).exists()
    return is_result(path) or is_damaged
