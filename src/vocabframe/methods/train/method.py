"""The five ways of training, as the rest of the program sees their results."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import polars as pl

from vocabframe.counts.counts import Counts
from vocabframe.engine import Tally
from vocabframe.engine.forks import with_polars
from vocabframe.errors import ConfigError
from vocabframe.methods.tokenized import TokenizerMethod
from vocabframe.methods.train import languages, pipelines, slabs, varieties
from vocabframe.methods.train.replacing import COLUMNS, EntryOptions, train_entries, uses_in
from vocabframe.methods.train.result import Trained
from vocabframe.result.glossary import meaning
from vocabframe.result.result import file_bytes
from vocabframe.settings import RunConfig
from vocabframe.settings.counted import Counted, CountKind
from vocabframe.settings.scanning import check_room
from vocabframe.settings.training import LEVEL, BpeOptions, HarrisConfig
from vocabframe.tokenizer.codec import ByteCodec
from vocabframe.tokenizer.markers import Markers
from vocabframe.tokenizer.pretokens import PretokenTally
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.splits import Split
from vocabframe.tokenizer.words import WordTally

_SIZES = [1000 * 2**power for power in range(12)]
_SEGMENTS = (2048, 4096, 6144, 8192, 12288, 16384)


class _Training(TokenizerMethod):
    is_retrained: ClassVar = False  # if so, an added token in the corpus was counted as a word

    @property
    def config(self) -> Mapping[str, Any]:
        config: Mapping[str, Any] = self.vocabulary.internal.header["config"]
        return config

    def tally(self) -> Tally:
        if Counted.from_json(self.config).kind is CountKind.PRETOKENS:
            return PretokenTally(Split.from_json(self.config))
        return WordTally.of(self.spec, self.is_retrained, self.config["word_rules"])


class _OverBytes(_Training):
    columns: ClassVar[Mapping[str, Any]] = {"bytes": pl.String, "slab": pl.String}
    slab: ClassVar[str]  # of the learned entries

    @property
    def markers(self) -> Markers:
        return Markers.from_json(self.config)

    def problems(self) -> Iterator[str]:
        size, markers = self.vocabulary.header["max_size"] or 0, self.markers
        if problem := with_polars(slabs.layout_problem, self.vocabulary.frame, self.slab, markers):
            yield problem
        segments = size - 256 - len(markers.texts)
        if self.config.get("max_size") != size and self.config.get("segments") != segments:
            yield "its max_size is not that of its config"

    def codec(self) -> ByteCodec:
        return ByteCodec(self.spec.with_markers_as_text(), self.vocabulary, self.tally())

    def tokenizer_settings(self) -> Mapping[str, Any]:
        return pipelines.settings(self.markers)

    def mismatches(self, spec: TokenizerSpec) -> Iterator[str]:
        # A checkout on Windows may have changed the line ends, which does no harm.
        content = spec.text.replace("\r\n", "\n").encode()
        if hashlib.sha256(content).hexdigest() != self.vocabulary.header.get("tokenizer_sha256"):
            yield "tokenizer.json is not the one that vocabulary.json names."

    def introduction(self) -> Iterator[str]:
        yield "It leaves nothing out: single bytes spell whatever longer entries do not."


class Bpe(_OverBytes):
    title, slab = "BPE", "merge"
    columns: ClassVar = {
        **dict.fromkeys(("bytes", "slab", "stage", "language"), pl.String),
        **{"left": pl.UInt32, "right": pl.UInt32, "pair_count": pl.UInt64},
    }

    def verify(self) -> Iterator[str]:
        yield from super().verify()
        if counts := self.vocabulary.counts:
            again, header = self._learned(counts, self.config["max_size"]), self.vocabulary.header
            if not (
                again.spec.same_as(self.spec)
                and again.entries.equals(self.vocabulary.frame)
                and {"total_tokens": again.tokens, **again.figures}.items() <= header.items()
            ):
                yield "counts.parquet and the config do not give what vocabulary.json holds."

    def _learned(self, counts: Counts, size: int) -> Trained:
        options = replace(BpeOptions.pick(self.config), max_size=size)
        parity = file_bytes(self.vocabulary, languages.FILE) if "parallel" in self.config else None
        return slabs.train_bpe(self.spec, self.markers, counts, options, RunConfig(), parity)

    def introduction(self) -> Iterator[str]:
        yield "A tokenizer over bytes, learned by merging the commonest pair again and again."
        if "superwords" in self.config:
            yield "Its last merges may cross spaces, so a token can hold several words."
        if "parallel" in self.config:
            yield "Each pair was that of the language which paid most for a parallel text."
        yield from super().introduction()

    def sizes(self, counts: Counts, wanted: Sequence[int]) -> pl.DataFrame:
        """(size, merges, tokens, bytes_per_token). A smaller BPE is the start of a larger one."""
        entries, fixed = self.vocabulary.frame, 256 + len(self.markers.texts)
        text = slabs.spelled_bytes(entries)
        check_room(min(wanted, default=fixed), fixed, "256 bytes and the reserved entries")
        if "superwords" in self.config:  # which come last at any size, so each is learned anew
            made_at = [self._learned(counts, size).entries for size in set(wanted)] or [entries]
            tokens = {len(each): int(each["count"].sum()) for each in made_at}
        else:
            if wanted and max(wanted) > self.config["max_size"]:
                entries = self._learned(counts, max(wanted)).entries
            # A merge was made as often as its token is used, alone or inside later ones.
            made, merges = entries["count"].to_list(), entries.filter(slab="merge").reverse()
            for id, left, right in merges["id", "left", "right"].rows():
                made[left] += made[id]
                made[right] += made[id]
            sizes = (min(size, len(entries)) for size in wanted or [*_SIZES, len(entries)])
            tokens = {n: text - sum(made[256 : 256 + n - fixed]) for n in sizes if n >= fixed}
        rows = [(size, size - fixed, n, text / n) for size, n in sorted(tokens.items())]
        return pl.DataFrame(rows, ["size", "merges", "tokens", "bytes_per_token"], orient="row")


class Harris(_OverBytes):
    title, slab = "Harris", "segment"
    plots: ClassVar = {"variety": varieties.plot}

    def explainer(self) -> varieties.HarrisExplainer:
        return varieties.HarrisExplainer(self.spec.with_markers_as_text(), self.vocabulary)

    def introduction(self) -> Iterator[str]:
        yield "A tokenizer over bytes, learned by cutting words where many letters can follow."
        yield from super().introduction()

    def sizes(self, counts: Counts, wanted: Sequence[int]) -> pl.DataFrame:
        return self.sweep(counts, wanted, self.config)

    @classmethod
    def sweep(cls, counts: Counts, wanted: Sequence[int], made: Mapping[str, Any]) -> pl.DataFrame:
        """(segments, size, tokens, bytes_per_token, saving, levelled), learning for each row."""
        if counts.internal.counted.kind is not CountKind.PRETOKENS:
            raise ConfigError("These counts are not of pre-tokens. Give the corpus itself.")
        rows, markers = [], Markers.from_json(made)
        start = pipelines.harris_style(markers, Split.from_json(counts.settings)).spec
        earlier = {"min_count": 1} if "learner_rules" in made else {}  # which a result leaves out
        for asked in sorted(set(wanted or _SEGMENTS)):
            config = HarrisConfig.pick({**earlier, **made, "segments": asked})
            entries = (trained := slabs.train_harris(start, markers, counts, config)).entries
            segments, tokens = len(entries.filter(slab="segment")), trained.tokens
            rows.append((segments, len(entries), tokens, slabs.spelled_bytes(entries) / tokens))
            if segments < asked:  # the corpus has no more to give
                break
        frame = pl.DataFrame(rows, ["segments", "size", "tokens", "bytes_per_token"], orient="row")
        tokens_left = pl.col("tokens") / pl.col("tokens").shift()
        return (
            frame.unique("segments", keep="first", maintain_order=True)
            .with_columns(saving=1 - tokens_left ** (1024 / pl.col("segments").diff()))
            .with_columns(levelled=pl.col("saving").shift(-1) < LEVEL)
        )


class _OverWords(_Training):
    columns: ClassVar = COLUMNS

    def problems(self) -> Iterator[str]:
        entries = self.vocabulary.frame
        figures = self.vocabulary.header.get("unknown_tokens"), self.config.get("learn_from")
        if any(type(n) is not int for n in figures) or self.columns.keys() - {*entries.columns}:
            yield "it lacks the figures or the columns of its method"
        elif not all(meaning("slab", slab or "") for slab in set(entries["slab"])):
            yield "an entry is of no known slab"

    def verify(self) -> Iterator[str]:
        yield from super().verify()
        if counts := self.vocabulary.counts:
            uses = uses_in(self.spec, counts, self.is_retrained)
            if (uses != self.vocabulary.frame["count"]).any():
                yield "counts.parquet does not give the counts that vocabulary.json holds."

    def introduction(self) -> Iterator[str]:
        if self.is_retrained:
            yield f"New entries for the pipeline of {self.original_name()}."
        else:
            yield f"A {self.spec.model.type} tokenizer, learned from the corpus's words."
        unknown = self.vocabulary.header["unknown_tokens"]
        yield f"It leaves {unknown:,} of the corpus's tokens unknown."

    def sizes(self, counts: Counts, wanted: Sequence[int]) -> pl.DataFrame:
        """(size, merges, tokens, unknown, tokens_per_word). Each size is learned anew."""
        own, rows, options = self.vocabulary.frame, [], EntryOptions.pick(self.config)
        kept = own.filter(pl.col("slab").is_in(["kept", "byte"]))["id"].to_list()
        for size in sorted(wanted or {len(own) >> halvings for halvings in range(4)}):
            made = Trained(self.spec, own, "", self.vocabulary.header)
            try:
                if size != len(own):
                    made = train_entries(self.spec, kept, counts, size, options, self.is_retrained)
            except ConfigError:  # the size is below the alphabet
                if wanted:
                    raise
                continue
            merges = len(made.spec.model.merge_ids) if made.spec.model.type == "BPE" else None
            unknown, per_word = made.figures["unknown_tokens"], made.tokens / counts.total_tokens
            rows.append((len(made.entries), merges, made.tokens, unknown, per_word))
        schema = dict.fromkeys(("size", "merges", "tokens", "unknown"), pl.Int64)
        frame = pl.DataFrame(rows, schema | {"tokens_per_word": pl.Float64}, orient="row")
        return frame.unique("size", maintain_order=True)


class Unigram(_OverWords):
    title = "Unigram"


class Wordpiece(_OverWords):
    title = "WordPiece"


class Retrain(_OverWords):
    title, is_retrained = "Retrained", True
