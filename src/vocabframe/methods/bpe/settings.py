"""What `bpe` is asked for."""

from collections.abc import Mapping
from typing import Any, Self

from vocabframe.settings.building import BpeOptions
from vocabframe.settings.scanning import check_room
from vocabframe.subword.markers import Markers


class BpeConfig(BpeOptions):
    markers: Markers = Markers()

    def _settle(self) -> None:
        super()._settle()
        check_room(self.max_size, self.max_size - self.merges, "256 bytes and the reserved entries")

    @classmethod
    def of(cls, options: Mapping[str, Any], markers: Markers) -> Self:
        return cls(markers=markers, **{name: options.get(name) for name in cls.options})

    def as_json(self) -> dict[str, Any]:
        return super().as_json() | self.markers.as_json()

    @property
    def merges(self) -> int:
        return self.max_size - 256 - len(self.markers.texts)
