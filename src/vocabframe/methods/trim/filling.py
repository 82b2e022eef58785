"""`--fill`: the tokens that text beyond the corpus is likeliest to need."""

import re
from collections.abc import Collection, Mapping

import polars as pl

from vocabframe.methods.trim.dependencies import merge_parts
from vocabframe.subword.spec import TokenizerSpec
from vocabframe.text.scripts import COMMON, scripts_of

_LEAST_SHARE = 0.01  # of the corpus's tokens that have a script; less is a stray name or quote
_PLACEHOLDER = re.compile(r"[\[<]unused\d+[\]>]")  # BERT's and Gemma's, at the lowest IDs


def filling(
    spec: TokenizerSpec, kept: Collection[int], counts: Mapping[int, int], room: int
) -> dict[int, frozenset[int]]:
    """Up to `room` further tokens, each with its parts, which are kept or among them."""
    waiting = [token_id for token_id in _likeliest(spec, counts) if token_id not in kept]
    parts, taken = merge_parts(spec, waiting), dict[int, frozenset[int]]()
    for token_id in waiting:
        if len(taken) == room:
            break
        needed, todo = set(), [token_id]
        while todo:
            if (part := todo.pop()) not in kept and part not in taken and part not in needed:
                needed.add(part)
                todo += parts.get(part, ())
        if len(taken) + len(needed) <= room:
            taken |= {part: parts.get(part, frozenset()) for part in needed}
    return taken


def _likeliest(spec: TokenizerSpec, counts: Mapping[int, int]) -> list[int]:
    """The corpus's scripts first. Then by Unigram's scores, or else by ID, as trainers number.

    Where no bytes stand in for a missing character, those scripts' characters precede all else.
    """
    scores = dict(spec.document["model"]["vocab"]) if spec.model_type == "Unigram" else {}
    texts = pl.Series(list(spec.decoded.values()), dtype=pl.String)
    tokens = pl.DataFrame(
        {
            "id": list(spec.id_to_token),
            "script": scripts_of(texts),
            "spells": (texts.str.len_chars() == 1) & (not spec.byte_ids),
            "count": [counts.get(i, 0) * (i not in spec.added_ids) for i in spec.id_to_token],
            "score": [float(scores.get(token, 0)) for token in spec.token_to_id],
            "unused": [bool(_PLACEHOLDER.fullmatch(token)) for token in spec.token_to_id],
        },
        schema_overrides={"count": pl.UInt64},
    )
    script, count = pl.col("script"), pl.col("count")
    share = count.sum().over(script) / count.filter(script != COMMON).sum()
    is_own = script.is_not_null() & ((script == COMMON) | (share.fill_nan(1) >= _LEAST_SHARE))
    order = ~is_own, ~(is_own & pl.col("spells")), -pl.col("score")
    return tokens.sort("unused", *order, "id")["id"].to_list()
