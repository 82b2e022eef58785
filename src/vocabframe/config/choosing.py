"""Settings for choosing entries by frequency."""

from dataclasses import dataclass

from vocabframe import validation as valid
from vocabframe.config.base import Settings
from vocabframe.errors import ConfigError

REQUIRED_RESERVED = ("<pad>", "<unk>", "<bos>", "<eos>")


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
