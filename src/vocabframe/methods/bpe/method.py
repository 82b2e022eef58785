"""Byte-pair encoding, as the rest of the program sees it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

import polars as pl

from vocabframe.counts.counts import Counts
from vocabframe.engine.forks import with_polars
from vocabframe.errors import ConfigError
from vocabframe.learners import slabs
from vocabframe.methods.bpe import api, parity
from vocabframe.methods.bpe.parity import Languages
from vocabframe.methods.bpe.settings import BpeConfig
from vocabframe.methods.learned import LearnedMethod
from vocabframe.result.result import Vocabulary, file_bytes
from vocabframe.tokenizer.markers import Markers
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.spelling import shown

_MERGE_COLUMNS = {"left": pl.UInt32, "right": pl.UInt32, "pair_count": pl.UInt64}
_ORIGINS = dict.fromkeys(("stage", "language"), pl.String)
_SIZES = [1000 * 2**power for power in range(12)]
_SIZE_COLUMNS = ["size", "merges", "tokens", "bytes_per_token"]


class Bpe(LearnedMethod):
    title = "BPE"
    columns: ClassVar = {**LearnedMethod.columns, **_MERGE_COLUMNS, **_ORIGINS}

    @property
    def config(self) -> BpeConfig:
        config = self.vocabulary.header["config"]
        return BpeConfig.of(config, Markers.from_json(config))

    def problems(self) -> Iterator[str]:
        header = self.vocabulary.header
        yield from with_polars(
            _problems, self.vocabulary.frame, Markers.from_json(header["config"])
        )
        if header["config"].get("max_size") != header["max_size"]:
            yield "its max_size is not that of its config"

    def mismatches(self, spec: TokenizerSpec) -> Iterator[str]:
        yield from super().mismatches(spec)
        if spec.document["model"] != with_polars(api.model, self.vocabulary.frame):
            yield "tokenizer.json has other merges than vocabulary.json."

    def verify(self) -> Iterator[str]:
        yield from super().verify()
        counts = self.vocabulary.counts
        if counts and self._languages:
            yield from self._languages.problems(counts)
        if counts and self._learned(counts, self.config.max_size) != self.vocabulary:
            yield "counts.parquet and the config do not give what vocabulary.json holds."

    @cached_property
    def _languages(self) -> Languages | None:
        if not self.config.parallel:
            return None
        return Languages.from_bytes(file_bytes(self.vocabulary, parity.FILE))

    def _learned(self, counts: Counts, size: int) -> Vocabulary:
        return api.from_counts(counts, replace(self.config, max_size=size), None, self._languages)

    def introduction(self) -> Iterator[str]:
        yield "A tokenizer over bytes, learned by merging the commonest pair again and again."
        if self.config.superwords:
            yield "Its last merges may cross spaces, so a token can hold several words."
        if self.config.parallel:
            yield "Each pair was that of the language which paid most for a parallel text."
        yield from super().introduction()

    def sizes(self, counts: Counts, wanted: Sequence[int]) -> pl.DataFrame:
        """(size, merges, tokens, bytes_per_token). A smaller BPE is the start of a larger one."""
        config, entries = self.config, self.vocabulary.frame
        fixed = config.max_size - config.merges
        if wanted and min(wanted) < fixed:
            raise ConfigError(
                f"The bytes and the reserved entries take {fixed}. Give larger sizes."
            )
        if config.superwords:  # which come last at any size, so each is learned anew
            made_at = [self._learned(counts, each).frame for each in sorted(set(wanted))]
            size = slabs.spelled_bytes(entries)
            totals = dict.fromkeys((len(e), int(e["count"].sum())) for e in made_at or [entries])
            rows = [(n, n - fixed, tokens, size / tokens) for n, tokens in totals]
            return pl.DataFrame(rows, _SIZE_COLUMNS, orient="row")
        if wanted and max(wanted) > config.max_size:
            entries = self._learned(counts, max(wanted)).frame
        # A merge was made as often as its token is used, alone or inside later ones.
        made = entries["count"].to_list()
        for id, left, right in entries.filter(slab="merge")["id", "left", "right"].reverse().rows():
            made[left] += made[id]
            made[right] += made[id]
        size, rows = slabs.spelled_bytes(entries), []
        for asked in sorted(
            {min(each, len(entries)) for each in wanted or [*_SIZES, len(entries)]}
        ):
            if (merges := asked - fixed) >= 0:
                tokens = size - sum(made[256 : 256 + merges])
                rows.append((asked, merges, tokens, size / tokens))
        return pl.DataFrame(rows, _SIZE_COLUMNS, orient="row")


def _problems(entries: pl.DataFrame, markers: Markers) -> list[str]:
    if problems := list(slabs.layout_problems(entries, "merge", markers)):
        return [problem[0].lower() + problem[1:-1] for problem in problems]
    if any(entries.schema.get(name) != kind for name, kind in _MERGE_COLUMNS.items()):
        return ["its entries lack the columns of merges"]
    merges, spelled = entries.filter(slab="merge"), entries["bytes"]
    earlier = (pl.col("left", "right") < pl.col("id")).fill_null(False).all()
    if not all(merges.select(earlier).row(0)) or not merges["bytes"].equals(
        spelled.gather(merges["left"]) + spelled.gather(merges["right"])
    ):
        return ["a merge is not made of two earlier entries"]
    if merges["text"].to_list() != [*map(shown, merges["bytes"].str.decode("hex").to_list())]:
        return ["a merge's text is not that of its bytes"]
    return []
