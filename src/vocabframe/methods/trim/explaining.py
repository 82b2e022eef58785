"""Why a trim kept or removed a token, and which kept tokens need it."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from vocabframe.methods.trim.selection import Selection, SelectionConfig, structural_roles
from vocabframe.result import Vocabulary
from vocabframe.result.explanation import Explanation, Facts, explanation
from vocabframe.result.result import file_bytes
from vocabframe.settings import FORMAT_VERSION
from vocabframe.show.text import plural, quote, some
from vocabframe.storage.parquet import StoredTable, damaged, write_parquet
from vocabframe.tokenizer.explaining import Part, TokenizerExplainer, named
from vocabframe.tokenizer.spec import TokenizerSpec

DECISIONS = "decisions.parquet"
_SCHEMA: dict[Any, Any] = {
    "old_id": pl.UInt32,
    "text": pl.String,
    "decoded": pl.String,
    "removed_by": pl.String,
    "requested": pl.List(pl.String),
    "role": pl.String,
    "needed_by": pl.List(pl.UInt32),
}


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
            return "no corpus has it, nothing asked for it, and no kept token needs it"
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
            lines.append(f"  needed by {users_named(users.to_list())}")
        facts = {"status": "kept", "needed_by": users.to_list(), "removed_by": None}
        return facts | {"requested": row["requested"] or []}, lines


def users_named(texts: list[str], most: int = 5) -> str:
    return some([quote(text) for text in texts], most) or "a token that --max-size then took"


def decide(
    spec: TokenizerSpec, selection: Selection, counts: Mapping[int, int], config: SelectionConfig
) -> bytes:
    ranked = sorted(counts, key=lambda token_id: (-counts[token_id], token_id))
    beyond_top = set(ranked[config.top_k :] if config.top_k else ())

    def removed_by(token_id: int) -> str | None:
        if token_id in selection.kept_ids:
            return None
        if token_id in selection.capped_ids:
            return "max_size"
        if token_id not in counts:
            return "unused"
        if counts[token_id] < config.min_count:
            return "min_count"
        return "top_k" if token_id in beyond_top else "coverage"

    def lists(sets: Mapping[int, frozenset[int] | frozenset[str]]) -> list[Any]:
        return [sorted(sets[id]) if id in sets else None for id in ids]

    ids, roles = list(spec.id_to_token), structural_roles(spec)
    columns = {
        "old_id": ids,
        "text": list(spec.id_to_token.values()),
        "decoded": list(spec.decoded.values()),
        "removed_by": list(map(removed_by, ids)),
        "requested": lists(selection.dropped_requested),
        "role": list(map(roles.get, ids)),
        "needed_by": lists(selection.needed_by),
    }
    frame = pl.DataFrame(pa.table(columns)).cast(_SCHEMA)
    sink = pa.BufferOutputStream()
    write_parquet(sink, [frame], {"format_version": FORMAT_VERSION})
    return bytes(sink.getvalue())


def read_decisions(vocabulary: Vocabulary) -> pl.DataFrame:
    """A row for each token of the original. `requested` and `needed_by` are null if empty."""
    path = Path(DECISIONS)
    frame = StoredTable(path, file_bytes(vocabulary, DECISIONS), "Restore it.").read()
    if frame.schema != _SCHEMA:
        raise damaged(path, "its columns are not those of a trim's decisions")
    kept = frame.filter(pl.col("removed_by").is_null()).select("old_id", "text")
    if not kept.equals(vocabulary.frame.select("old_id", "text")):
        raise damaged(path, "it keeps other tokens than vocabulary.json")
    return frame
