"""Frozen, validated settings and their identity."""

import hashlib
import json
import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any, Self, TypedDict

from vocabframe import validation as valid
from vocabframe.errors import ConfigError, why

StrPath = str | os.PathLike[str]

FORMAT_VERSION = 1
SCANNER_RULES = 1  # raised whenever the same text and settings could give other tokens
REQUIRED_RESERVED = ("<pad>", "<unk>", "<bos>", "<eos>")
SCANNERS = ("default", "whitespace", "chars")
NORMAL_FORMS = ("nfc", "nfkc", "nfd", "nfkd", "none")
KINDS = ("word", "number", "symbol", "space", "newline")
FORMATS = ("text", "jsonl", "json", "parquet", "arrow", "csv", "tsv")
QUOTING = ("csv", "none")
ON_ERROR = ("fail", "skip", "replace")
EXPORT_FORMATS = ("huggingface", "vocab-txt", "csv", "gensim")


class CorpusOptions(TypedDict, total=False):
    """Keywords of every function that reads a corpus. None stands for the default."""

    manifest: StrPath | None
    text_field: str | Sequence[str] | None
    format: str | None
    encoding: str | None
    on_error: str | None
    per_line: bool | None
    max_record_size: int | str | None
    max_json_depth: int | None
    delimiter: str | None
    header: int | str | None
    quoting: str | None
    count_field: str | None
    exclude: str | Sequence[str] | None
    max_skipped: float | None
    memory_limit: int | str | None
    work_dir: StrPath | None
    ray: str | None
    progress: bool | None


class ScanOptions(CorpusOptions, total=False):
    """Keywords of every function that scans a corpus."""

    scanner: str | None
    pattern: str | None
    lowercase: bool | None
    normalize: str | None
    drop_kind: str | Sequence[str] | None


class BuildOptions(ScanOptions, total=False):
    """Keywords of `build`."""

    max_size: int | None
    reserved: Sequence[str] | None
    min_count: int | None
    coverage: float | None
    documents: bool | None
    min_docs: int | None
    max_doc_share: float | None


def identity(settings: Mapping[str, Any]) -> str:
    """The SHA-256 of settings as JSON with sorted keys."""
    text = json.dumps(dict(settings), sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


@dataclass(frozen=True)
class _Settings:
    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in fields(cls)]

    @classmethod
    def pick(cls, options: Mapping[str, Any]) -> Self:
        """These settings, out of a mapping that may hold others too."""
        return cls(**given({name: options.get(name) for name in cls.names()}))

    def as_json(self) -> dict[str, Any]:
        """Unset values are left out, so that adding a setting changes no identity."""
        values = given(asdict(self))
        return {name: list(v) if isinstance(v, tuple) else v for name, v in values.items()}

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)


@dataclass(frozen=True)
class ReadConfig(_Settings):
    """How sources become documents."""

    text_field: tuple[str, ...] = ()
    format: str | None = None
    encoding: str | None = None
    on_error: str = "fail"
    per_line: bool = False
    max_record_size: int = 256 * 2**20
    max_json_depth: int = 200
    delimiter: str | None = None
    header: int | str | None = None  # its line, or "none"
    quoting: str | None = None
    count_field: str | None = None
    exclude: tuple[str, ...] = ()
    max_skipped: float | None = None

    def __post_init__(self) -> None:
        names = valid.check_texts("text_field", self.text_field)
        self._set("text_field", tuple(dict.fromkeys(names)))
        self._set("max_record_size", valid.check_size("max_record_size", self.max_record_size))
        valid.check_whole("max_json_depth", self.max_json_depth, 1)
        valid.check_choice("on_error", self.on_error, ON_ERROR)
        valid.check_switch("per_line", self.per_line)
        self._set("exclude", valid.check_texts("exclude", self.exclude))
        for name, check in (
            ("format", partial(valid.check_choice, choices=FORMATS)),
            ("quoting", partial(valid.check_choice, choices=QUOTING)),
            ("encoding", valid.check_encoding),
            ("delimiter", valid.check_delimiter),
            ("header", valid.check_header),
            ("count_field", valid.check_text),
            ("max_skipped", partial(valid.check_share, zero=True)),
        ):
            if getattr(self, name) is not None:
                self._set(name, check(name, getattr(self, name)))
        if self.count_field in self.text_field:
            raise ConfigError(f"{self.count_field!r} cannot hold both the text and its count.")


@dataclass(frozen=True)
class RunConfig(_Settings):
    """Where and with what means counting runs. None of it can change a result."""

    memory_limit: int | None = None
    work_dir: StrPath | None = None
    ray: str | None = None
    progress: bool = False

    def __post_init__(self) -> None:
        if self.memory_limit is not None:
            self._set("memory_limit", valid.check_size("memory_limit", self.memory_limit))


@dataclass(frozen=True)
class ScanConfig(_Settings):
    """How documents become tokens."""

    scanner: str = "default"
    pattern: str | None = None
    lowercase: bool = False
    normalize: str = "nfc"
    drop_kind: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        valid.check_choice("scanner", self.scanner, SCANNERS)
        valid.check_switch("lowercase", self.lowercase)
        self._set("normalize", str(self.normalize).lower())
        valid.check_choice("normalize", self.normalize, NORMAL_FORMS)
        self._set("drop_kind", tuple(sorted(set(valid.check_texts("drop_kind", self.drop_kind)))))
        for kind in self.drop_kind:
            valid.check_choice("drop_kind", kind, KINDS)
        if self.pattern is not None:
            if valid.check_texts("pattern", self.pattern) != (self.pattern,):
                raise ConfigError("pattern is a list. Give one regular expression.")
            if self.scanner != "default":
                raise ConfigError("A pattern takes the scanner's place. Give one of the two.")

    def as_json(self) -> dict[str, Any]:
        return {"scanner_rules": SCANNER_RULES, **super().as_json()}


@dataclass(frozen=True)
class VocabularyConfig(_Settings):
    """Which types get an ID."""

    max_size: int = 50_000
    reserved: tuple[str, ...] = REQUIRED_RESERVED
    min_count: int = 1
    coverage: float | None = None
    min_docs: int | None = None
    max_doc_share: float | None = None

    def __post_init__(self) -> None:
        self._set("reserved", valid.check_texts("reserved", self.reserved))
        for text in self.reserved:
            if self.reserved.count(text) > 1:
                raise ConfigError(f"The reserved string {text!r} is repeated. List it once.")
        if self.reserved[:4] != REQUIRED_RESERVED:
            raise ConfigError(
                f"reserved must begin with {', '.join(REQUIRED_RESERVED)}, in that order. "
                "Put your own strings after them."
            )
        if type(self.max_size) is int and self.max_size < len(self.reserved):
            raise ConfigError(
                f"max_size {self.max_size} is too small for the {len(self.reserved)} reserved "
                f"entries, which it includes. Pass --max-size {len(self.reserved)} or more."
            )
        valid.check_whole("max_size", self.max_size, len(self.reserved))
        valid.check_whole("min_count", self.min_count, 1)
        if self.min_docs is not None:
            valid.check_whole("min_docs", self.min_docs, 1)
        for name in ("coverage", "max_doc_share"):
            if getattr(self, name) is not None:
                self._set(name, valid.check_share(name, getattr(self, name)))

    @property
    def needs_documents(self) -> bool:
        return self.min_docs is not None or self.max_doc_share is not None


def read_config(path: StrPath) -> dict[str, Any]:
    """The settings in a TOML file, their names checked."""
    try:
        settings = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"{path}: {why(error)}. Check the path after --config.") from error
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not TOML in UTF-8: {error}. Mend the file.") from error
    version = settings.pop("format_version", FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise ConfigError(
            f"{path} has format_version {version!r}, and this release reads {FORMAT_VERSION}. "
            "Upgrade vocabframe."
        )
    known = [*VocabularyConfig.names(), *ScanConfig.names(), *ReadConfig.names(), "documents"]
    valid.check_known(settings, known, f"{path}: ")
    return settings
