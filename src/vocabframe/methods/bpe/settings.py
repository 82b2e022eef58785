"""What `bpe` is asked for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from vocabframe.errors import ConfigError, Flag
from vocabframe.settings import given
from vocabframe.settings.checks import check_size, check_whole
from vocabframe.subword.markers import Markers

MOST_TEXT = 500 * 10**6  # twice this is within the places that the kernel can number
_NAMES = ("max_size", "min_count", "max_token_length", "learn_from")


@dataclass(frozen=True)
class BpeConfig:
    markers: Markers
    max_size: int = 32_000
    min_count: int = 1
    max_token_length: int | None = None  # in bytes
    learn_from: int = 100 * 10**6  # bytes of distinct pre-tokens

    def __post_init__(self) -> None:
        if type(self.max_size) is int and self.merges < 0:
            raise ConfigError(
                f"max_size {self.max_size} is too small for the 256 bytes and the reserved "
                "entries that it includes. Pass ",
                Flag("max_size", self.max_size - self.merges),
                " or more.",
            )
        check_whole("max_size", self.max_size, 257)
        check_whole("min_count", self.min_count, 1)
        if self.max_token_length is not None:
            check_whole("max_token_length", self.max_token_length, 1)
        object.__setattr__(self, "learn_from", check_size("learn_from", self.learn_from))
        if self.learn_from > MOST_TEXT:
            raise ConfigError(f"learn_from is {self.learn_from:,} bytes. Give 500MB or less.")

    @classmethod
    def from_json(cls, config: Mapping[str, Any]) -> Self:
        return cls(Markers.from_json(config), **given({name: config.get(name) for name in _NAMES}))

    def as_json(self) -> dict[str, Any]:
        return given({name: getattr(self, name) for name in _NAMES}) | self.markers.as_json()

    @property
    def merges(self) -> int:
        return self.max_size - 256 - len(self.markers.texts)
