"""The files of a tokenizer and its model: in a folder, on the hub, or one file alone."""

import fnmatch
import glob
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

from vocabframe.errors import (
    ConfigError,
    Flag,
    MissingExtraError,
    Place,
    require,
    system_reason,
    words_of,
)
from vocabframe.settings import StrPath
from vocabframe.show.text import some
from vocabframe.tokenizer.entries import AddedToken

TOKENIZER = "tokenizer.json"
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
    "video_preprocessor_config.json",
    "chat_template.jinja",
    "chat_template.json",
    "additional_chat_templates/*.jinja",
    "LICENSE*",
    "NOTICE*",
)
SENTENCE_CONFIG = "config_sentence_transformers.json"
SENTENCE_FILES = ("modules.json", SENTENCE_CONFIG, "sentence_*_config.json")
# Those that decide the IDs and roles. A cache that `AutoTokenizer` filled has no others.
_ESSENTIAL = (
    TOKENIZER,
    "added_tokens.json",
    "config.json",
    "special_tokens_map.json",
    "tokenizer_config.json",
)
# Where a folder has no tokenizer.json, the first of these that it has.
_OTHERS = ("merges.txt", "vocab.txt", "*.model", "*.tiktoken", "vocab.json", "*.gguf")
_SUFFIXES = (".json", ".txt", ".model", ".tiktoken", ".gguf")  # of files, and not of repositories
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


@dataclass(frozen=True)
class Checkpoint:
    """Where the files lie. `folder` is None for a tokenizer file that was named alone."""

    name: str
    tokenizer_file: Path
    folder: Path | None = None
    commit: str | None = None  # set for a repository on the hub
    shortfall: str | None = None  # the client's words, if only a part of its files could be had
    pat_str: str | None = None  # the user's, for a tiktoken file
    # What a file of another format says, of what tokenizer_config.json would.
    settings: Mapping[str, Any] = field(default_factory=dict)

    def find(self, *patterns: str) -> list[str]:
        """The names of the files that match, downloading them if need be."""
        if self.folder is None:
            return []
        if self.commit is not None:
            # With a file that is sure to match, since the client complains if none does.
            with hub_errors(self.name):
                _download(self.name, self.commit, (self.tokenizer_file.name, *patterns))
        return self.present(*patterns)

    def present(self, *patterns: str) -> list[str]:
        """The names of the files that match and are on this disk already."""
        if self.folder is None:
            return []
        paths = {path for pattern in patterns for path in self.folder.glob(pattern)}
        return sorted(path.relative_to(self.folder).as_posix() for path in paths if path.is_file())

    def listing(self) -> list[str]:
        """The names of all top-level files, downloaded or not."""
        if self.commit is None:
            return self.present("*")
        hub = require("huggingface_hub", "trim")
        with hub_errors(
            self.name,
            f"Its weights are not in the cache; {Flag('model', False)} does without. ",
        ):
            return list(hub.list_repo_files(self.name, revision=self.commit))

    def path(self, name: str) -> Path:
        """The place of a file. Names come from the checkpoint's own JSON, so they are checked."""
        parts = PurePosixPath(name)
        if self.folder is None or parts.is_absolute() or ".." in parts.parts or "\\" in name:
            raise ConfigError(
                f"{Place(self.name)} names the file {name!r}, which is outside its folder."
            )
        return self.folder / name

    def json(self, name: str, shape: type = dict) -> Any:
        """A JSON file's content, or an empty `shape` if there is no such file."""
        implied = dict(self.settings) if name == "tokenizer_config.json" else {}
        if not self.present(name):
            return implied or shape()
        try:
            content = json.loads(read_text(self.path(name)))
        except (ValueError, RecursionError) as error:
            raise ConfigError(f"{Place(self.name)}: {name} is not valid JSON ({error}).") from None
        if not isinstance(content, shape):
            raise ConfigError(f"{Place(self.name)}: {name} should hold a JSON {shape.__name__}.")
        return implied | content if isinstance(content, dict) else content

    def declared_tokens(self) -> list[AddedToken]:
        """The added tokens in transformers' own files."""
        try:
            tokens = self.json("tokenizer_config.json").get("added_tokens_decoder") or {
                token_id: {"content": token}
                for token, token_id in self.json("added_tokens.json").items()
            }
            return [AddedToken.declared(int(key), tokens[key]) for key in sorted(tokens, key=int)]
        except (KeyError, TypeError, ValueError):
            raise ConfigError(
                f"{Place(self.name)}: the added tokens in tokenizer_config.json or "
                "added_tokens.json are malformed. Each needs a numeric ID and its content."
            ) from None


def added_token(id: int, fields: Mapping[str, Any]) -> dict[str, Any]:
    """From transformers' form of an added token to that of `tokenizer.json`."""
    flags = {"normalized": True} | dict.fromkeys(
        ("single_word", "lstrip", "rstrip", "special"), False
    )
    return {"id": id, "content": fields["content"]} | {
        name: fields.get(name, default) for name, default in flags.items()
    }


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


def holds_tokenizer(folder: Path) -> bool:
    return any(path.is_file() for name in (TOKENIZER, *_OTHERS) for path in folder.glob(name))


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
        "read. Load the tokenizer in transformers and call save_pretrained() to make one."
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
            folder = _download(
                name, revision, (*_ESSENTIAL, *SENTENCE_FILES, *CONFIGS, *COMPANIONS)
            )
        except not_cached as error:
            try:
                folder, shortfall = _download(name, revision, _ESSENTIAL, True), str(error)
            except not_cached:
                raise error from None
    return Checkpoint(name, folder / TOKENIZER, folder, folder.name, shortfall)


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ConfigError(f"{Place(path)}: {system_reason(error)}.") from None


def read_text(path: Path) -> str:
    """A UTF-8 file without its byte-order mark."""
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ConfigError(
            f"{Place(path)}: byte {error.start} is not UTF-8. Save it as UTF-8."
        ) from None


@contextmanager
def hub_errors(name: str, advice: str = "") -> Iterator[None]:
    """Turn whatever the hub's client and its HTTP library raise into one of our errors."""
    try:
        yield
    except Exception as error:
        reason = next(iter(str(error).strip().splitlines()), type(error).__name__)
        raise ConfigError(
            f"{Place(name)}: no such file or folder, and the hub did not deliver it: "
            f"{reason}\n{advice}Check the name and the connection; a gated model needs `hf auth "
            "login`."
        ) from error


def _download(
    name: str, revision: str | None, patterns: tuple[str, ...], offline: bool = False
) -> Path:
    hub = require("huggingface_hub", "trim")

    class Quiet(require("huggingface_hub.utils", "trim").tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"disable": True})

    # Only weights take long enough to deserve the client's progress bars.
    bars = None if any(pattern.endswith(".safetensors") for pattern in patterns) else Quiet
    options = {"allow_patterns": list(patterns), "local_files_only": offline, "tqdm_class": bars}
    return Path(hub.snapshot_download(name, revision=revision, **options))
