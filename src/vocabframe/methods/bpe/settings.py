"""What `bpe` is asked for."""

from collections.abc import Mapping
from typing import Any, Self

from vocabframe.errors import ConfigError, Flag
from vocabframe.native.encode import MOST
from vocabframe.settings.building import BpeOptions
from vocabframe.settings.scanning import check_room
from vocabframe.tokenizer.markers import Markers


class BpeConfig(BpeOptions):
    markers: Markers = Markers()
    parallel: tuple[str, ...] = ()  # the identities of the texts for parity

    def _settle(self) -> None:
        super()._settle()
        check_room(self.max_size, self.max_size - self.merges, "256 bytes and the reserved entries")
        if (self.superwords or 0) > self.merges:
            raise ConfigError(
                f"{Flag('superwords', self.superwords)} is more than the {self.merges:,} merges "
                f"that {Flag('max_size', self.max_size)} has room for. "
                "Give about a quarter of them."
            )
        if (self.superwords or self.parallel) and self.max_size > MOST:
            raise ConfigError(
                f"Superwords and parity allow up to {MOST:,} entries. Lower {Flag('max_size')}."
            )

    @classmethod
    def of(cls, options: Mapping[str, Any], markers: Markers) -> Self:
        chosen = {name: options.get(name) for name in cls.options}
        return cls(markers=markers, parallel=tuple(options.get("parallel", ())), **chosen)

    def as_json(self) -> dict[str, Any]:
        parallel = {"parallel": list(self.parallel)} if self.parallel else {}
        return super().as_json() | self.markers.as_json() | parallel

    @property
    def merges(self) -> int:
        return self.max_size - 256 - len(self.markers.texts)
