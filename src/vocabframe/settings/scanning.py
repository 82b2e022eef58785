"""Settings for turning documents into tokens, for grouping them, and for choosing entries."""

from dataclasses import dataclass
from typing import Any

from vocabframe.errors import ConfigError, Flag, require
from vocabframe.settings import checks as valid
from vocabframe.settings.base import Settings

SCANNER_RULES = 1  # raised whenever the same text and settings could give other tokens
SCANNERS = ("default", "whitespace", "chars", "unicode")
NORMAL_FORMS = ("nfc", "nfkc", "nfd", "nfkd", "none")
LONGEST_NGRAM = 16
KINDS = ("word", "number", "symbol", "space", "newline")
REQUIRED_RESERVED = ("<pad>", "<unk>", "<bos>", "<eos>")


@dataclass(frozen=True)
class ScanConfig(Settings):
    """How documents become tokens."""

    scanner: str = "default"
    pattern: str | None = None
    lowercase: bool = False
    normalize: str = "nfc"
    drop_kind: tuple[str, ...] = ()
    stop_words: tuple[str, ...] | None = None  # as they are once prepared
    ngrams: int | None = None
    icu: str | None = None  # the version behind the unicode scanner; by default the installed one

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
        if self.stop_words is not None:
            words = sorted(set(valid.check_texts("stop_words", self.stop_words)))
            self._set("stop_words", tuple(words) or None)
        if self.ngrams is not None:
            if type(self.ngrams) is not int or not 1 <= self.ngrams <= LONGEST_NGRAM:
                raise ConfigError(
                    f"ngrams is {self.ngrams!r}. Give the length of the longest run, from 1 to "
                    f"{LONGEST_NGRAM}: 2 counts pairs too."
                )
            self._set("ngrams", self.ngrams if self.ngrams > 1 else None)
        if self.scanner != "unicode":
            self._set("icu", None)
        elif self.icu is None:
            self._set("icu", require("icu4py", "unicode").icu_version)

    def as_json(self) -> dict[str, Any]:
        return {"scanner_rules": SCANNER_RULES, **super().as_json()}


@dataclass(frozen=True)
class GroupConfig(Settings):
    """Which documents are counted together. It is false if all are."""

    by: str | None = None
    by_source: bool | None = None

    def __post_init__(self) -> None:
        if self.by is not None:
            valid.check_text("by", self.by)
        if self.by_source is not None:
            valid.check_switch("by_source", self.by_source)
            self._set("by_source", self.by_source or None)
        if self.by and self.by_source:
            raise ConfigError(
                "A document has one group. Give ",
                Flag("by"),
                " or ",
                Flag("by_source", True),
                ", not both.",
            )

    def __bool__(self) -> bool:
        return bool(self.by or self.by_source)


@dataclass(frozen=True)
class VocabularyConfig(Settings):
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
                "entries, which it includes. Pass ",
                Flag("max_size", len(self.reserved)),
                " or more.",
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
