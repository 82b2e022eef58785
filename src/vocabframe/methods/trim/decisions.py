"""`decisions.parquet`: what became of each token of the original, for `explain`."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl
import pyarrow as pa

from vocabframe.artifacts import Vocabulary
from vocabframe.artifacts.parquet import StoredTable, damaged, write_parquet
from vocabframe.artifacts.result import file_bytes
from vocabframe.config import FORMAT_VERSION
from vocabframe.methods.trim.selection import Selection, SelectionConfig, structural_roles
from vocabframe.subword.spec import TokenizerSpec

DECISIONS = "decisions.parquet"
_SCHEMA = pl.Schema(
    {
        "old_id": pl.UInt32(),
        "text": pl.String(),
        "decoded": pl.String(),
        "removed_by": pl.String(),
        "requested": pl.List(pl.String),
        "role": pl.String(),
        "needed_by": pl.List(pl.UInt32),
    }
)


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

    def lists(name: str, sets: Mapping[int, frozenset[int] | frozenset[str]]) -> pl.DataFrame:
        pairs = [(token_id, item) for token_id, items in sets.items() for item in sorted(items)]
        schema = {"old_id": pl.UInt32, name: pl.UInt32 if name == "needed_by" else pl.String}
        return pl.DataFrame(pairs, schema, orient="row").group_by("old_id").agg(name)

    ids, roles = list(spec.id_to_token), structural_roles(spec)
    columns = {
        "old_id": ids,
        "text": list(spec.id_to_token.values()),
        "decoded": list(spec.decoded.values()),
        "removed_by": list(map(removed_by, ids)),
        "role": list(map(roles.get, ids)),
    }
    frame = pl.DataFrame(columns, {name: _SCHEMA[name] for name in columns})
    for part in (
        lists("requested", selection.dropped_requested),
        lists("needed_by", selection.needed_by),
    ):
        frame = frame.join(part, on="old_id", how="left", maintain_order="left")
    sink = pa.BufferOutputStream()
    write_parquet(sink, [frame.select(_SCHEMA.names())], {"format_version": FORMAT_VERSION})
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
