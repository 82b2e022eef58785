"""An audit as a person reads it."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from vocabframe.display import byte_size, plural, printable, quote
from vocabframe.layout import Columns, number, percent, table

_ROWS = 8
_COLUMNS: Columns = {
    "tokens": ("tokens", number),
    "unused_share": ("unused", percent),
    "unknown_rate": ("unknown", percent),
    "byte_fallback_rate": ("fallback", percent),
    "bytes_per_token": ("bytes/token", number),
    "tokens_per_word": ("tokens/word", number),
}


def audit_text(audit: Mapping[str, Any]) -> str:
    lines = [
        f"{plural(audit['size'], 'entry', 'entries')} against {byte_size(audit['bytes'])} of text: "
        f"{plural(audit['tokens'], 'token')}, {plural(audit['words'], 'word')}.",
        *(f"  {name:<14}{value:>8}  {note}".rstrip() for name, value, note in _headline(audit)),
    ]
    if audit["dim"]:
        lines.append(
            f"At dimension {audit['dim']:,} the embedding has {audit['embedding_parameters']:,} "
            f"parameters: {audit['unused_parameters']:,} unused, {audit['rare_parameters']:,} rare."
        )
    if audit["missing_types"]:
        lines += ["", f"Commonest of {plural(audit['missing_types'], 'missing type')}:"]
        columns: Columns = {"count": ("count", number), "text": ("text", quote)}
        lines += table(audit["missing"].head(_ROWS), columns)
    lines += ["", "By script:", *_scripts(audit["by_script"])]
    if len(sources := audit["by_source"]) > 1:
        missed = pl.col("unknown_tokens") + pl.col("byte_fallback_rate") * pl.col("tokens")
        worst = sources.sort(missed.fill_null(0), "tokens", descending=True, maintain_order=True)
        lines += ["", "By source, those with the most unknown and fallback tokens first:"]
        lines += table(worst, _COLUMNS | {"path": ("path", one_line)}, _ROWS)
    return "\n".join(lines)


def _headline(audit: Mapping[str, Any]) -> list[tuple[str, str, str]]:
    unused = f"{audit['unused_entries']:,} of {audit['ordinary_entries']:,} ordinary entries"
    rare = f"{audit['rare_entries']:,} more occur fewer than {audit['rare_below']:,} times"
    unknown, fallback = "of tokens", "of tokens are a part of a character"
    if audit["word_unknown_rate"] is not None:
        unknown += f"; {percent(audit['word_unknown_rate'])} for words alone"
    if audit["single_byte_rate"]:
        fallback += f"; {percent(audit['single_byte_rate'])} are one byte"
    return [
        ("unused", percent(audit["unused_share"]), f"{unused} never occur"),
        ("rare", percent(audit["rare_share"]), rare),
        ("unknown", percent(audit["unknown_rate"]), unknown),
        ("byte fallback", percent(audit["byte_fallback_rate"]), fallback),
        ("bytes/token", number(audit["bytes_per_token"]), ""),
        ("tokens/word", number(audit["tokens_per_word"]), ""),
        ("Rényi", percent(audit.get("renyi_efficiency")), "efficiency: how evenly entries occur"),
    ]


def _scripts(scripts: pl.DataFrame) -> list[str]:
    """Those with the largest share of the tokens or of the entries, so that waste shows too."""
    tokens, entries = pl.col("tokens"), pl.col("ordinary_entries")
    weight = pl.max_horizontal(tokens / tokens.sum(), entries / entries.sum().clip(1))
    columns: Columns = {
        "script": ("script", str),
        "ordinary_entries": ("entries", number),
        **_COLUMNS,
    }
    return table(scripts.sort(weight, descending=True, maintain_order=True), columns, _ROWS)


def one_line(path: str) -> str:
    return printable(path).replace("\n", "\\n")
