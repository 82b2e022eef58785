"""Harris's method, as the rest of the program sees it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import polars as pl

from vocabframe.counts.counts import Counts, is_ranked
from vocabframe.engine.forks import with_polars
from vocabframe.errors import ConfigError
from vocabframe.learners.slabs import layout_problems, spelled_bytes
from vocabframe.methods.base import Plot
from vocabframe.methods.harris import api, explaining
from vocabframe.methods.learned import LearnedMethod
from vocabframe.result import Vocabulary
from vocabframe.settings.building import LEVEL, BuildJob, HarrisConfig
from vocabframe.settings.jobs import CorpusJob
from vocabframe.show import drawing
from vocabframe.show.text import escape, quote
from vocabframe.tokenizer.markers import Markers
from vocabframe.tokenizer.pretokens import PretokenTally
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.splits import Split

SEGMENTS = (2048, 4096, 6144, 8192, 12288, 16384)


def _example(vocabulary: Vocabulary) -> str | None:
    """The commonest word that is long enough to have parts."""
    for counts in vocabulary.counts.batches() if vocabulary.counts else ():
        if len(found := counts.filter(pl.col("text").str.contains(r"^ \p{Ll}{11,20}$"))):
            return str(found["text"][0][1:])
    return None


def _variety(vocabulary: Vocabulary, word: str | None = None) -> Any:
    if word is None and (word := _example(vocabulary)) is None:
        return None
    alt = drawing.altair()
    rows = explaining.successor_variety(vocabulary, word).with_columns(
        pl.col("prefix").map_elements(escape, pl.String),
        mark=pl.when("spike").then(pl.lit("spike")).otherwise(pl.lit("no spike")),
    )
    axis = {"labelAngle": 0, "labelExpr": "slice(datum.value, -1)", "labelFontSize": 13}
    bars = drawing.bars().encode(
        alt.X("prefix:N", sort=rows["prefix"].to_list(), axis=axis, title="after this letter"),
        alt.Y("variety:Q", axis=drawing.WHOLE, title="letters that can follow"),
        drawing.colours("mark", {"spike": drawing.ORANGE, "no spike": drawing.BLUE}),
        tooltip=["prefix:N", "variety:Q"],
    )
    return drawing.finished(bars, rows, f"Successor variety of {quote(word)}")


class Harris(LearnedMethod):
    title = "Harris"
    plots: ClassVar = {"variety": Plot(_variety, takes_word=True)}

    def mismatches(self, spec: TokenizerSpec) -> Iterator[str]:
        yield from with_polars(check, dict(self.vocabulary.header), self.vocabulary.frame)
        yield from super().mismatches(spec)

    def explainer(self) -> explaining.HarrisExplainer:
        return explaining.HarrisExplainer(self.spec, self.vocabulary, self.codec())

    def introduction(self) -> Iterator[str]:
        yield "A tokenizer over bytes, learned by cutting words where many letters can follow."
        yield from super().introduction()

    def sizes(self, counts: Counts, wanted: Sequence[int]) -> pl.DataFrame:
        return self.sweep(counts, wanted, self.vocabulary.header["config"])

    @classmethod
    def tally_for(cls, options: Mapping[str, Any]) -> PretokenTally:
        if scanning := sorted(options.keys() & BuildJob.options - CorpusJob.options.keys()):
            raise ConfigError(f"Harris takes the text as it is. Leave out {', '.join(scanning)}.")
        return PretokenTally(Split())

    @classmethod
    def sweep(cls, counts: Counts, wanted: Sequence[int], made: Mapping[str, Any]) -> pl.DataFrame:
        """(segments, size, tokens, bytes_per_token, saving, levelled), learning for each row."""
        rows = []
        for asked in sorted(set(wanted or SEGMENTS)):
            config = HarrisConfig.pick({**made, "segments": asked})
            entries = api.from_counts(counts, config, Markers.from_json(made)).frame
            segments, tokens = (
                int((entries["slab"] == "segment").sum()),
                int(entries["count"].sum()),
            )
            rows.append((segments, len(entries), tokens, spelled_bytes(entries) / tokens))
            if segments < asked:  # the corpus has no more to give
                break
        frame = pl.DataFrame(rows, ["segments", "size", "tokens", "bytes_per_token"], orient="row")
        tokens_left = pl.col("tokens") / pl.col("tokens").shift()
        return (
            frame.unique("segments", keep="first", maintain_order=True)
            .with_columns(saving=1 - tokens_left ** (1024 / pl.col("segments").diff()))
            .with_columns(levelled=pl.col("saving").shift(-1) < LEVEL)
        )


def check(header: Mapping[str, Any], frame: pl.DataFrame) -> list[str]:
    """The ways in which the entries break the layout of the slabs."""
    markers = Markers.from_json(header["config"])
    if problems := list(layout_problems(frame, "segment", markers)):
        return problems
    segments = frame.filter(slab="segment")
    spelled = segments["text"].str.encode("hex")
    holds = {
        "A segment's bytes are not those of its text, or fewer than two.": (
            segments["bytes"].equals(spelled) and (spelled.str.len_bytes() > 2).all()
        ),
        "The segments are not in the order of their counts.": is_ranked(segments),
        "The max_size is not that of the config.": (
            header["config"].get("segments") == (header["max_size"] or 0) - 256 - len(markers.texts)
        ),
    }
    return [problem for problem, held in holds.items() if not held]
