"""The settings of the learners, and the choice between them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import polars as pl

from vocabframe.errors import ConfigError
from vocabframe.methods.harris import classic, guided
from vocabframe.methods.harris.sample import sample
from vocabframe.validation import check_choice, check_whole

METHODS = ("guided", "classic")
MORPHOLOGY = 0.5
LEARNER_RULES = 1  # raised whenever the same counts and settings could give other entries


@dataclass(frozen=True)
class HarrisConfig:
    """Which segments are learned."""

    segments: int = 8192
    method: str = "guided"
    morphology: float | None = None

    def __post_init__(self) -> None:
        check_whole("segments", self.segments, 0)
        check_choice("method", self.method, METHODS)
        weight = self.morphology
        if weight is not None and self.method != "guided":
            raise ConfigError(
                "morphology is a setting of the guided method. Leave one of them out."
            )
        if weight is not None and (
            isinstance(weight, bool)
            or not isinstance(weight, int | float)
            or not 0 <= weight <= 100
        ):
            raise ConfigError(f"morphology is {weight!r}. Give a number from 0 to 100, such as 1.")

    @property
    def weight(self) -> float:
        return MORPHOLOGY if self.morphology is None else abs(float(self.morphology))

    def as_json(self) -> dict[str, Any]:
        settings = {
            "learner_rules": LEARNER_RULES,
            "method": self.method,
            "segments": self.segments,
        }
        return settings | ({"morphology": self.weight} if self.method == "guided" else {})


def learn(ranking: Callable[[], Iterable[pl.DataFrame]], config: HarrisConfig) -> pl.DataFrame:
    """Ranked pre-tokens (text, count), in slices, to pieces (text, cost)."""
    if config.method == "classic":
        return classic.learn(sample(ranking), config.segments)
    return guided.learn(sample(ranking), config.segments, config.weight)
