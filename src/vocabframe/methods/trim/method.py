"""Trimming, as the rest of the program sees it: why it kept or removed each token."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import polars as pl

from vocabframe.errors import ConfigError
from vocabframe.methods.tokenized import TokenizerMethod
from vocabframe.model.configs import vocabulary_sizes
from vocabframe.model.original import original_tokenizer
from vocabframe.model.tensors import read_tensors
from vocabframe.result import Vocabulary
from vocabframe.result.explanation import Explanation, Facts, explanation
from vocabframe.result.extra_files import StoredFile
from vocabframe.result.result import file_bytes
from vocabframe.show import drawing
from vocabframe.show.tables import percent
from vocabframe.show.text import plural, printable, quote, some
from vocabframe.storage.parquet import StoredTable, damaged
from vocabframe.tokenizer.explaining import Part, TokenizerExplainer, named, readable
from vocabframe.tokenizer.tally import TokenTally

DECISIONS = "decisions.parquet"
DECISION_COLUMNS: dict[Any, Any] = {
    "old_id": pl.UInt32,
    "text": pl.String,
    "decoded": pl.String,
    "removed_by": pl.String,
    "requested": pl.List(pl.String),
    "role": pl.String,
    "needed_by": pl.List(pl.UInt32),
}


def read_decisions(vocabulary: Vocabulary) -> pl.DataFrame:
    """A row for each token of the original. `requested` and `needed_by` are null if empty."""
    path = Path(DECISIONS)
    frame = StoredTable(path, file_bytes(vocabulary, DECISIONS), "Restore it.").read()
    if frame.schema == DECISION_COLUMNS:
        kept = frame.filter(pl.col("removed_by").is_null())
        if kept["old_id", "text"].equals(vocabulary.frame["old_id", "text"]):
            return frame
    raise damaged(path, "it does not keep the tokens of vocabulary.json")


class TrimExplainer(TokenizerExplainer):
    vocabulary: Vocabulary

    @cached_property
    def _decisions(self) -> pl.DataFrame:
        return read_decisions(self.vocabulary)

    def token(self, token: str) -> Explanation:
        """A token of the original may have been removed."""
        found = self._decisions.filter(text=token)
        found = found if len(found) else self._decisions.filter(decoded=token)
        if found.is_empty():
            return super().token(token)
        row = found.row(0, named=True)
        if row["removed_by"] is None:
            return self.id(self.vocabulary.token_to_id[row["text"]])
        facts: Facts = {"id": None, "status": "removed", "reasons": [], "needed_by": []}
        facts |= {name: row[name] for name in ("old_id", "text", "decoded", "removed_by")}
        counts = self.vocabulary.counts  # None if there was no corpus, or its counts are lost
        count = None if counts is None else counts.frame.filter(text=row["text"])["count"].sum()
        facts |= {"count": count, "requested": row["requested"] or []}
        said = f"{named(row['text'], row['decoded'])} was removed: {self._why_removed(facts)}."
        return explanation(self.vocabulary, facts, [said, f"  old_id  {row['old_id']}"])

    def _why_removed(self, facts: Facts) -> str:
        cause, count, asked = facts["removed_by"], facts["count"], ", ".join(facts["requested"])
        if cause == "unused":
            absent = "it does not occur in the corpus, " * bool(self.vocabulary.header["corpus_id"])
            return f"{absent}nothing asked for it, and no kept token needs it"
        limit = f"--{cause.replace('_', '-')} {self.vocabulary.header['config'].get(cause)}"
        why = f"{limit} leaves it out" + (f", although it was asked for ({asked})" if asked else "")
        return why if count is None else f"it occurs {plural(count, 'time')}, and {why}"

    def reason(self, entry: Facts) -> Part:
        row = self._decisions.filter(old_id=entry["old_id"]).row(0, named=True)
        users = self._decisions.filter(pl.col("old_id").is_in(row["needed_by"] or []))["text"]
        _, lines = super().reason(entry)
        if "structural" in entry["reasons"] and row["role"]:
            lines[entry["reasons"].index("structural")] = f"  structural: {row['role']}"
        if len(users) or "dependency" in entry["reasons"]:
            lines.append(f"  needed by {_users_named(users.to_list())}")
        facts = {"status": "kept", "needed_by": users.to_list(), "removed_by": None}
        return facts | {"requested": row["requested"] or []}, lines


def _users_named(texts: list[str], most: int = 5) -> str:
    return some([quote(text) for text in texts], most) or "a token that --max-size then took"


def _reasons(vocabulary: Vocabulary) -> Any:
    alt, reasons = drawing.altair(), vocabulary.frame.select(reason="reasons").explode("reason")
    rows = reasons.group_by("reason").agg(entries=pl.len())
    rows = rows.sort("entries", "reason", descending=[True, False])
    rows = rows.with_columns(pl.col("reason").map_elements(printable, pl.String))
    bars = drawing.bars().encode(
        alt.X("entries:Q", axis=drawing.WHOLE),
        alt.Y("reason:N", sort=rows["reason"].to_list(), title=None),
        tooltip=["reason:N", drawing.tip("entries")],
    )
    return drawing.finished(bars, rows, "Why tokens were kept")


class Trim(TokenizerMethod):
    title = "Trimmed"
    columns: ClassVar = {"old_id": pl.UInt32, "reasons": pl.List(pl.String)}
    plots: ClassVar = {"reasons": _reasons}

    def tally(self) -> TokenTally:
        return TokenTally(original_tokenizer(self.vocabulary))

    def verify(self) -> Iterator[str]:
        vocabulary, original = self.vocabulary, original_tokenizer(self.vocabulary)
        entries = vocabulary.frame
        read_decisions(vocabulary)  # which holds them against the entries
        if not self.spec.same_as(original.with_entries(entries["text"])):
            yield "tokenizer.json is not the original with these entries."
        if vocabulary.counts:
            found = entries.join(vocabulary.counts.frame, on="text", how="left", suffix="ed")
            if (found["count"] != found["counted"].fill_null(0)).any():
                yield "counts.parquet does not have the counts that vocabulary.json holds."
        if not vocabulary.internal.digests:
            yield from self._malformed()

    def _malformed(self) -> Iterator[str]:
        """Release 0.1.0 wrote no digests, so its files are checked for their form and size."""
        sizes, shapes = [], []
        for name, content in self.vocabulary.internal.files.items():
            try:
                if name.endswith(".json"):
                    found = json.loads(file_bytes(self.vocabulary, name))
                    sizes += vocabulary_sizes(dict(found)) if name == "config.json" else []
                elif name.endswith(".safetensors") and isinstance(content, StoredFile):
                    shapes += [tensor.shape for tensor in read_tensors(content.path)]
            except (ConfigError, ValueError, TypeError, RecursionError):
                yield f"{name} is damaged: it is not what its name says."
        if sizes and shapes and not any(sizes[0] in shape for shape in shapes):
            yield f"No tensor of the weights has the {sizes[0]:,} rows that config.json states."

    def explainer(self) -> TrimExplainer:
        return TrimExplainer(self.spec, self.vocabulary)

    def introduction(self) -> Iterator[str]:
        header = self.vocabulary.header
        yield f"Trimmed from {self.original_name()}."
        if size := header.get("original_size"):
            gone = size - len(self.vocabulary)
            yield f"It leaves out {gone:,} of its {plural(size, 'entry', 'entries')}."
        if tokens := header["total_tokens"]:
            share = percent(header["excluded_tokens"] / tokens)
            yield f"Those were {share} of all tokens in the corpus, blanks included."

    @cached_property
    def entries(self) -> pl.DataFrame:
        """With `needed_by`, which says in words what needs a dependency."""
        entries = super().entries
        if DECISIONS not in self.vocabulary.internal.files:
            return entries
        text_of = dict(zip(entries["old_id"], self.readable(list(entries["text"])), strict=True))
        kept = read_decisions(self.vocabulary).filter(pl.col("removed_by").is_null())
        rows = zip(entries["reasons"].to_list(), kept["needed_by"].to_list(), strict=True)
        needs = [
            _users_named([text_of[i] for i in ids or () if i in text_of], 3) * ("dependency" in why)
            for why, ids in rows
        ]
        return entries.with_columns(needed_by=pl.Series(needs)) if any(needs) else entries

    def readable(self, spellings: Sequence[str]) -> list[str]:
        if all(text in self.vocabulary for text in spellings):
            return super().readable(spellings)
        original = original_tokenizer(self.vocabulary)
        return [readable(original, text) for text in spellings]
