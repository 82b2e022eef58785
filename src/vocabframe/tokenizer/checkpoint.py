"""The files that lie beside a tokenizer: in a folder or on the hub."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from vocabframe.errors import ConfigError, Flag, Place, require, system_reason
from vocabframe.tokenizer.entries import AddedToken


@dataclass(frozen=True)
class Checkpoint:
    """Where the files lie. `folder` is None for a tokenizer file that was named alone."""

    name: str
    tokenizer_file: Path
    folder: Path | None = None
    commit: str | None = None  # set for a repository on the hub
    shortfall: str | None = None  # the client's words, if only a part of its files could be had
    pat_str: str | None = None  # the user's, for a tiktoken file
    # The user's word on keys of the configs: those that hold token IDs, and those that do not.
    id_keys: tuple[str, ...] = ()
    copy_keys: tuple[str, ...] = ()
    # tokenizer_config.json, with what a file of another format adds to it.
    settings: Mapping[str, Any] = field(default_factory=dict)

    def find(self, *patterns: str) -> list[str]:
        """The names of the files that match, downloading them if need be."""
        if self.folder is None:
            return []
        if self.commit is not None:
            # With a file that is sure to match, since the client complains if none does.
            with hub_errors(self.name):
                download(self.name, self.commit, (self.tokenizer_file.name, *patterns))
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
        advice = f"Its weights are not in the cache; {Flag('model', False)} does without. "
        with hub_errors(self.name, advice):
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
        return content | implied if isinstance(content, dict) else content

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


NO_FILES = Checkpoint("", Path())  # for a tokenizer that was not read from a file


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


def download(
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
