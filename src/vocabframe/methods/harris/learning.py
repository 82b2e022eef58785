"""The settings of the learners, and the choice between them."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from vocabframe.errors import ConfigError
from vocabframe.methods.harris import classic, guided
from vocabframe.methods.harris.sample import LONGEST_WORD, Ranking, sample, with_tails
from vocabframe.settings.checks import check_choice, check_whole

METHODS = ("guided", "classic")
MORPHOLOGY = 0.5
LEARNER_RULES = 2  # raised whenever the same counts and settings could give other entries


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


def learn(ranking: Ranking, config: HarrisConfig) -> pl.DataFrame:
    """Ranked pre-tokens (text, count), in slices, to pieces (text, cost)."""
    if config.method == "classic":
        return classic.learn(sample(ranking), config.segments)
    return guided.learn(with_tails(ranking), config.segments, config.weight)


def peak_bytes(ranking: Ranking, config: HarrisConfig) -> int:
    """About how much memory `learn` takes at its peak, beyond the program's own 200 MB.

    The figures are fitted to prose, code, Chinese and DNA, and give the whole to about a quarter.
    """
    lengths = with_tails(ranking)["text"].str.len_chars()
    if config.method == "classic":
        return 165 * int(lengths.sum())
    # Nearly every place in a long text starts candidates of its own.
    texts = 140 * int(lengths.sum()) + 200 * int(lengths.filter(lengths > LONGEST_WORD).sum())
    return 80_000_000 + 15_000_000 * pl.thread_pool_size() + texts
