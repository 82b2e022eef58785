"""Why a trim kept or removed a token, and which kept tokens need it."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from vocabframe.artifacts import Vocabulary
from vocabframe.display import plural, quote, some
from vocabframe.layout import aligned
from vocabframe.methods.explanation import Explanation, identities
from vocabframe.methods.trim.decisions import read_decisions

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
