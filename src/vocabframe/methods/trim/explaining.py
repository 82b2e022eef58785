"""Why a trim kept or removed a token, and which kept tokens need it."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from vocabframe.methods.explanation import Explanation, identities
from vocabframe.methods.trim.selection import Selection, SelectionConfig, structural_roles
from vocabframe.result import Vocabulary
from vocabframe.result.result import file_bytes
from vocabframe.settings import FORMAT_VERSION
from vocabframe.show.tables import aligned
from vocabframe.show.text import plural, quote, some
from vocabframe.storage.parquet import StoredTable, damaged, write_parquet
from vocabframe.tokenizer.spec import TokenizerSpec

REASONS = {
    "text": "a text given with --keep-text has it",
    "chat_template": "the chat template writes it",
    "prompt": "the checkpoint puts it before an input",
    "fill": "--fill had room for it, among the tokenizer's likeliest tokens or their parts",
    "explicit_token": "--keep-token named it",
    "explicit_id": "--keep-id named it",
    "preset:corpus_alphabet": "it is one of the corpus's characters, which spell out removed words",
    "preset": "it belongs to that preset",
    "pattern": "its decoded text matches that pattern",
    "file": "that file lists it",
}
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


def explain_trim(vocabulary: Vocabulary, token: str) -> Explanation:
    """`token` is the tokenizer's own spelling (`Ġthe`), or else its decoded text (" the")."""
    decisions = read_decisions(vocabulary)
    found = decisions.filter(pl.col("text") == token)
    if found.is_empty():
        found = decisions.filter(pl.col("decoded") == token)
    if found.is_empty():
        return _absent(vocabulary, decisions, token)

    row = found.row(0, named=True)
    id = vocabulary.token_to_id.get(row["text"])
    users = decisions.filter(pl.col("old_id").is_in(row["needed_by"] or []))
    facts = {
        "id": id,
        "old_id": row["old_id"],
        "text": row["text"],
        "decoded": row["decoded"],
        "count": _count(vocabulary, row["text"]),
        "status": "removed" if id is None else "kept",
        "reasons": [] if id is None else vocabulary.frame["reasons"][id].to_list(),
        "needed_by": users["text"].to_list(),
        "removed_by": row["removed_by"],
        "requested": row["requested"] or [],
    }
    name = quote(row["text"], 1000)
    if row["decoded"] not in (None, row["text"]):
        name += f" (the text {quote(row['decoded'], 1000)})"
    if id is None:
        lines = [f"{name} was removed: {_why_removed(vocabulary.header, facts)}."]
    else:
        lines = [f"{name} was kept, and has ID {id}.", *_why_kept(facts, row["role"])]
    lines += aligned(
        {"old_id": str(row["old_id"]), "count": facts["count"]} | identities(vocabulary)
    )
    return Explanation(facts | identities(vocabulary), "\n".join(lines))


def _absent(vocabulary: Vocabulary, decisions: pl.DataFrame, token: str) -> Explanation:
    text = f"{quote(token, 1000)} is not a token of the original tokenizer."
    near = decisions.filter(pl.col("decoded").str.strip_chars() == token.strip())["text"]
    if len(near) and token.strip():
        text += f" It has {some([quote(other) for other in near])}."
    facts = {"id": None, "old_id": None, "text": token, "status": "absent"}
    return Explanation(facts | identities(vocabulary), text)


def _count(vocabulary: Vocabulary, text: str) -> int | None:
    """None if there is no corpus, or its counts are lost."""
    if vocabulary.counts is None:
        return None
    return int(vocabulary.counts.frame.filter(pl.col("text") == text)["count"].sum())


def _why_kept(facts: Mapping[str, Any], role: str | None) -> Iterator[str]:
    users = some([quote(text) for text in facts["needed_by"]])
    needed = f"needed by the kept {users}"
    told = REASONS | {
        "structural": role,
        "corpus": "the corpus uses it",
        "dependency": needed if users else "needed by a token that --max-size then took",
    }
    for reason in facts["reasons"]:
        why = told.get(reason) or told.get(reason.partition(":")[0]) or "it was asked for"
        yield f"  {reason}: {why}"
    if users and "dependency" not in facts["reasons"]:
        yield f"  also {needed}"


def _why_removed(header: Mapping[str, Any], facts: Mapping[str, Any]) -> str:
    cause, count = facts["removed_by"], facts["count"]
    if cause == "unused":
        corpus = "it does not occur in the corpus" if header["corpus_id"] else "there was no corpus"
        return f"{corpus}, nothing asked for it, and no kept token needs it"
    limit = f"--{cause.replace('_', '-')} {header['config'].get(cause)}"
    occurs = "" if count is None else f"it occurs {plural(count, 'time')}, and "
    if cause != "max_size":
        return f"{occurs}{limit} leaves it out"
    asked = f", although it was asked for ({', '.join(facts['requested'])})"
    return f"{occurs}{limit} took it{asked if facts['requested'] else ''}"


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
