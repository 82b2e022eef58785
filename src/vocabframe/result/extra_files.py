"""A result's extra files, such as a tokenizer and its weights, and their digests."""

import hashlib
import json
import shutil
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from vocabframe.errors import ArtifactError, Place, notify

# Small, and all that encoding needs: they are read on loading, and they travel in a pickle.
TRAVELLING = (
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "config.json",
    "generation_config.json",
    "chat_template.jinja",
)
# Beside a config.json of these types, AutoTokenizer uses the type's class, whichever we name.
REBUILDING_TYPES = (
    "qwen2",
    "qwen3_5",
    "qwen3_5_moe",
    "qwen3_5_moe_text",
    "qwen4_exp",
    "siglip2",
    "hyperclovax_vision_v2",
)
_TEXT = (".json", ".jinja", ".txt", ".md", "")


@dataclass(frozen=True)
class StoredFile:
    """A file that is left on disk until it is needed, and is refused if it has changed by then."""

    path: Path
    stamp: tuple[int, ...] | None
    sha256: str | None

    @classmethod
    def at(cls, path: Path, sha256: str | None = None) -> Self:
        return cls(path.absolute(), _stamp(path), sha256)

    def __call__(self, target: Path) -> None:
        with suppress(FileNotFoundError):
            shutil.copyfile(self.path, target)
        self._check()

    def read(self) -> bytes:
        content = self.path.read_bytes() if self.path.is_file() else b""
        self._check()
        return content

    def _check(self) -> None:
        stamp = _stamp(self.path)
        if not stamp or (stamp != self.stamp and digest(self.path) != self.sha256):
            raise ArtifactError(
                f"{Place(self.path)} is missing, or has changed since it was opened. Restore it, "
                "or load its folder again."
            )


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_as_written(name: str, content: bytes | Path, sha256: str) -> bool:
    """A checkout on Windows may have changed the line ends of text, which does no harm."""
    if isinstance(content, Path):
        if digest(content) == sha256:
            return True
        return content.stat().st_size < 2**28 and is_as_written(name, content.read_bytes(), sha256)
    forms = [content, content.replace(b"\r\n", b"\n")] if Path(name).suffix in _TEXT else [content]
    return any(hashlib.sha256(form).hexdigest() == sha256 for form in forms)


def not_as_written(name: str) -> str:
    return f"{name} is not the one that was written with vocabulary.json."


def warn_of_overrides(folder: Path, ours: Collection[str]) -> None:
    """Name others' files beside our tokenizer.json that change what transformers makes of it."""
    settings = json_in(folder / "tokenizer_config.json")
    older = ["special_tokens_map.json", "added_tokens.json"]
    names = ["chat_template.jinja", *([] if "added_tokens_decoder" in settings else older)]
    effects = dict.fromkeys(names, "transformers prefers it to ours; remove it if it is left over")
    kind = json_in(folder / "config.json").get("model_type")
    if kind in REBUILDING_TYPES and settings.get("tokenizer_class") == "PreTrainedTokenizerFast":
        effects["config.json"] = (
            f"makes AutoTokenizer split text as {kind} does, which gives other IDs; load this "
            "tokenizer with PreTrainedTokenizerFast.from_pretrained()"
        )
    for name, effect in effects.items():
        if name not in ours and (folder / name).is_file():
            notify("kept_file", f"{Place(folder / name)} is not of this tokenizer, and {effect}")


def json_in(path: Path) -> dict[str, Any]:
    """The object in a file that may be missing, or be anything else."""
    with suppress(OSError, ValueError, TypeError, RecursionError):
        return {**json.loads(path.read_bytes())}
    return {}


def _stamp(path: Path) -> tuple[int, ...] | None:
    status = path.stat() if path.is_file() else None
    return status and (status.st_ino, status.st_size, status.st_mtime_ns)
