"""Settings for turning documents into tokens."""

from dataclasses import dataclass
from typing import Any

from vocabframe import validation as valid
from vocabframe.config.base import Settings
from vocabframe.errors import ConfigError

SCANNER_RULES = 1  # raised whenever the same text and settings could give other tokens
SCANNERS = ("default", "whitespace", "chars")
NORMAL_FORMS = ("nfc", "nfkc", "nfd", "nfkd", "none")
KINDS = ("word", "number", "symbol", "space", "newline")


@dataclass(frozen=True)
class ScanConfig(Settings):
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
