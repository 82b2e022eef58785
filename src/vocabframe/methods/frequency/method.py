"""The frequency method, as the rest of the program sees it."""

from collections import deque
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, ClassVar

import polars as pl

from vocabframe.counts.counting import count_token_records
from vocabframe.counts.counts import Counts, is_ranked, swap_weights
from vocabframe.engine.scanning import ScanTally
from vocabframe.engine.sequences import scan_tally
from vocabframe.errors import ConfigError, notify
from vocabframe.methods.base import Method
from vocabframe.methods.frequency import explaining
from vocabframe.methods.frequency.choosing import from_counts, in_weights
from vocabframe.methods.frequency.codec import ASSUMED, RecordsCodec, ScanCodec
from vocabframe.result import Vocabulary
from vocabframe.result.result import vocabulary_id
from vocabframe.result.writing import coverage
from vocabframe.settings import ScanConfig, VocabularyConfig
from vocabframe.settings.building import BuildJob
from vocabframe.settings.counted import Counted, CountKind
from vocabframe.settings.scanning import REQUIRED_RESERVED, SCANNER_RULES
from vocabframe.show.text import plural
from vocabframe.vocabulary import ORDERING


class Frequency(Method):
    title = "Frequency"
    columns: ClassVar[Mapping[str, Any]] = {"form": pl.String, "n": pl.UInt32, "npmi": pl.Float64}

    @cached_property
    def counted(self) -> Counted:
        return Counted.from_json(self.vocabulary.header["config"])

    @cached_property
    def choice(self) -> VocabularyConfig:
        return VocabularyConfig.pick(self.vocabulary.header["config"])

    @property
    def scanner(self) -> ScanConfig:
        if self.counted.kind is CountKind.RECORDS:
            notify("assumed", ASSUMED)
        elif self.counted.rules.get("scanner_rules") != SCANNER_RULES:
            raise ConfigError("This vocabulary has other scanner rules. Upgrade vocabframe.")
        return self.counted.scanning

    def tally(self) -> ScanTally:
        return scan_tally(self.scanner, self.counted.documents, self.counted.grouping)

    def recount(self, job: BuildJob) -> Counts:
        if self.counted.kind is not CountKind.RECORDS:
            return super().recount(job)
        records = job.source[0] if isinstance(job.source, list) else job.source
        return count_token_records(records, self.counted.scanning, self.counted.documents, job)

    def codec(self) -> ScanCodec:
        if self.counted.kind is CountKind.RECORDS:
            return RecordsCodec(self.vocabulary, self.counted.scanning)
        return ScanCodec(self.vocabulary, self.scanner)

    def tokenizer_json(self) -> str:
        from vocabframe.methods.frequency import huggingface  # which a build need not load

        return huggingface.tokenizer_json(self.vocabulary, self.scanner)

    def tokenizer_settings(self) -> Mapping[str, Any]:
        extra = list(self.choice.reserved[len(REQUIRED_RESERVED) :])
        return {
            "tokenizer_class": "PreTrainedTokenizerFast",
            **{f"{text[1:-1]}_token": text for text in REQUIRED_RESERVED},
            **({"additional_special_tokens": extra} if extra else {}),
            "clean_up_tokenization_spaces": False,
        }

    def problems(self) -> Iterator[str]:
        header, entries = self.vocabulary.header, self.vocabulary.frame
        try:
            config, _ = self.choice, self.counted.scanning
        except ConfigError as error:
            yield f"its config is refused: {error}"
            return
        fixed, parent = len(config.reserved), header.get("parent")
        if config.limit != header["max_size"]:
            yield "its max_size is not that of its config"
        block = [(id, text, None) for id, text in enumerate(config.reserved)]
        if entries.filter("reserved")["id", "text", "kind"].rows() != block:
            yield "its first entries, and only they, must be the reserved strings of its config"
        if parent is not None:
            is_sized = type(parent) is dict and type(fixed := parent.get("size", "")) is int
            if not is_sized or vocabulary_id(entries.head(fixed)) != parent.get("vocabulary_id"):
                yield "its first entries are not those of its parent"
        elif header["ordering"] != ORDERING:
            yield "its ordering is not that of a frequency vocabulary"
        least = in_weights(config, self.counted).min_count
        if not is_ranked(entries[fixed:]) or (swap_weights(entries[fixed:])["count"] < least).any():
            yield "its entries are not those that its ordering and min_count give"

    def verify(self) -> Iterator[str]:
        header, counts, parent = self.vocabulary.header, self.vocabulary.counts, None
        if "parent" in header:
            kept = self.vocabulary.frame.head(header["parent"]["size"])
            parent = Vocabulary({"vocabulary_id": vocabulary_id(kept)}, kept)
        if counts is None:
            return
        again, entries = from_counts(counts, self.choice, parent), self.vocabulary.frame
        later = {"n"} - {*entries.columns}  # a column that release 0.4.0 added
        if again.header != header or not entries.equals(again.frame.drop(later, strict=False)):
            yield "counts.parquet and the config do not give what vocabulary.json holds."
        if counts.internal.groups:
            deque(counts.internal.rows(), maxlen=0)  # reading checks them

    def explainer(self) -> explaining.RankExplainer:
        return explaining.RankExplainer(self.vocabulary)

    def introduction(self) -> Iterator[str]:
        header, counts = self.vocabulary.header, self.vocabulary.counts
        yield "A corpus's distinct tokens, or types, ranked by their exact counts."
        if not header["excluded_types"]:
            yield "It leaves out none of those counted."
            return
        types = plural(header["excluded_types"], "type")
        covered = coverage(header, self.vocabulary.frame, counts)
        yield f"It leaves out {types}, and covers {covered}."
