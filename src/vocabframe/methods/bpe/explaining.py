"""A word's merges, step by step."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import polars as pl

from vocabframe.methods.explanation import Explanation, identities
from vocabframe.result import Vocabulary
from vocabframe.show.tables import Columns, aligned, number, table
from vocabframe.show.text import escape, quote
from vocabframe.tokenizer.pretokens import from_chunks
from vocabframe.tokenizer.splits import Split

Row = dict[str, Any]

ORIGINS = ("stage", "language")  # the columns of a result with superwords, and with parity
_SHOWN = 100  # steps in the text; the facts have them all


def explain_word(vocabulary: Vocabulary, split: Split, word: str) -> Explanation:
    # In running text a word has a space before it, and often other merges for that.
    texts = {"": word} | ({"_after_space": f" {word}"} if word[0].isalpha() else {})
    facts: Row = {"text": word, "id": vocabulary.token_to_id.get(word)}
    facts |= {"merges_after_space": None, "pieces_after_space": None}
    entries, lines = vocabulary.frame, list[str]()
    for suffix, text in texts.items():
        merges, ids = _encode(entries, split, text)
        pieces = entries[ids].select("id", "text", "bytes", "count", "^weighted$").to_dicts()
        facts |= {f"merges{suffix}": merges, f"pieces{suffix}": pieces}
        lines += _lines(text, merges, pieces, "weighted" in entries.columns)
    named = identities(vocabulary)
    return Explanation(facts | named, "\n".join([*lines, *aligned(named)]))


def origin(entry: Row) -> str:
    if stage := entry.get("stage"):
        return f", from the {stage} stage"
    return f", chosen for {language}" if (language := entry.get("language")) else ""


def _encode(entries: pl.DataFrame, split: Split, text: str) -> tuple[list[Row], list[int]]:
    """The merges that apply, earliest first, and the IDs that they leave."""
    pairs = entries.filter(slab="merge").select("left", "right", "id")
    made_of = {(left, right): id for left, right, id in pairs.iter_rows()}
    pretokens = from_chunks(pl.DataFrame({"text": [text], "count": 1}), split)["text"]
    words, texts, steps = [list(each.encode()) for each in pretokens], entries["text"].to_list(), []
    while found := [(made_of[p], p) for word in words for p in pairwise(word) if p in made_of]:
        token, (left, right) = min(found)
        for word in words:
            for at in range(len(word)):
                if word[at : at + 2] == [left, right]:
                    word[at : at + 2] = [token]
        steps.append(
            {
                "rank": token - 255,
                "id": token,
                "left": texts[left],
                "right": texts[right],
                "count": entries["pair_count"][token],
                **{name: entries[name][token] for name in ORIGINS if name in entries.columns},
                "pieces": [texts[id] for word in words for id in word],
            }
        )
    return steps, [id for word in words for id in word]


def _lines(text: str, merges: list[Row], pieces: list[Row], is_mix: bool) -> Iterator[str]:
    shown = " + ".join(escape(piece["text"]) for piece in pieces)
    ids = ", ".join(str(piece["id"]) for piece in pieces)
    said = f"{quote(text, 1000)} is {shown} (ID{'s' * (len(pieces) > 1)} {ids})"
    if not merges:
        yield from (f"{said}: no merge applies.", "")
        return
    columns: Columns = {
        "rank": ("rank", number),
        "count": ("weighted pair count" if is_mix else "pair count", number),
        **{name: (name, str) for name in ORIGINS if name in merges[0]},
        "left": ("left", escape),
        "right": ("right", escape),
        "pieces": ("gives", lambda texts: " ".join(map(escape, texts))),
    }
    yield from (f"{said}, by these merges:", *table(pl.DataFrame(merges), columns, _SHOWN), "")
