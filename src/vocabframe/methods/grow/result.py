"""A grown tokenizer as a vocabulary, with the files of its model."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from vocabframe.artifacts import Vocabulary, make_vocabulary
from vocabframe.checkpoint.original import Original
from vocabframe.checkpoint.tensors import Row
from vocabframe.counts.counts import Counts
from vocabframe.methods.grow.learning import NewToken
from vocabframe.methods.grow.words import Ids, Offsets
from vocabframe.methods.resizing import Resized
from vocabframe.show.text import quote
from vocabframe.subword import exact_json
from vocabframe.subword.spec import TokenizerSpec
from vocabframe.subword.tally import token_kind

ORDERING = "the original tokenizer's IDs, then the new tokens in the order in which they came in"
COLUMNS: Mapping[str, Any] = {
    "old_id": pl.UInt32,
    "reasons": pl.List(pl.String),
    "left": pl.UInt32,
    "right": pl.UInt32,
    "parts": pl.List(pl.String),
    "saved": pl.UInt64,
}


class Grown(Resized):
    """What `grow` gives: a vocabulary whose `save` writes the tokenizer and the model too."""


def uses(words: tuple[Ids, Offsets], counts: pl.Series, size: int) -> NDArray[np.uint64]:
    """By ID, how often counted words have each token."""
    totals = np.zeros(size, np.uint64)
    np.add.at(totals, words[0], counts.to_numpy().repeat(np.diff(words[1])))
    return totals


def model_rows(original: Original, tokens: Sequence[NewToken]) -> list[Row]:
    """New tokens take the rows that were padding. An added token that had no row gets one."""
    size, rows = len(original.spec.id_to_token), original.rows or 0
    old: list[Row] = [
        row if row < rows else () for row in range(size if tokens else min(size, rows))
    ]
    return [*old, *(token.parts for token in tokens), *range(size + len(tokens), rows)]


def as_vocabulary(
    original: Original,
    grown: TokenizerSpec,
    tokens: Sequence[NewToken],
    counts: Counts,
    config: Mapping[str, Any],
    used: NDArray[np.uint64],
    tokens_before: int,
) -> Vocabulary:
    size, ids = len(original.spec.id_to_token), grown.token_to_id
    old = pl.select(
        old_id=pl.int_range(size, dtype=pl.UInt32),
        reasons=pl.lit(["original"]),
        parts=pl.lit([], COLUMNS["parts"]),
    )
    new = [
        (
            None,
            ["merge" if token.sides else "character"],
            *(map(ids.get, token.sides) if token.sides else (None, None)),
            [grown.id_to_token[part] for part in token.parts],
            token.saved,
        )
        for token in tokens
    ]
    entries = pl.concat([old, pl.DataFrame(new, COLUMNS, orient="row")], how="diagonal")
    entries = entries.select(list(COLUMNS)).with_row_index("id")
    entries = entries.with_columns(
        text=pl.Series(list(ids)), count=used, reserved=pl.col("id").is_in(list(grown.special_ids))
    )
    return make_vocabulary(
        "grow",
        entries.with_columns(kind=token_kind(grown)),
        config={**counts.settings, **original.settings, **config},
        ordering=ORDERING,
        max_size=size + config["add"],
        counts=counts,
        header={
            "excluded_types": 0,  # the counts are of words, and every one is spelled
            "excluded_tokens": 0,
            "total_tokens": int(used.sum()),
            "original_size": size,
            "added": len(tokens),
            "tokens_before": tokens_before,
        },
        files=original.files(grown, {i: i for i in range(size)}, model_rows(original, tokens)),
        inputs=original.inputs,
    )


def new_tokens(vocabulary: Vocabulary) -> list[NewToken]:
    """The inverse of `as_vocabulary`."""
    new = vocabulary.frame.filter(pl.col("old_id").is_null())
    text_of, id_of = vocabulary.id_to_token, vocabulary.token_to_id
    return [
        NewToken(
            text,
            None if left is None else (text_of[left], text_of[right]),
            tuple(id_of[part] for part in parts),
            saved,
        )
        for text, left, right, parts, saved in new["text", "left", "right", "parts", "saved"].rows()
    ]


def with_tokens(spec: TokenizerSpec, tokens: Sequence[NewToken]) -> TokenizerSpec:
    """The added tokens enter the model's vocabulary too, or else they would be numbered anew."""
    model = {"type": "BPE", **spec.document["model"]}
    texts = chain(spec.token_to_id, (token.text for token in tokens))
    model["vocab"] = {text: token_id for token_id, text in enumerate(texts)}
    old, new = model["merges"], [token.sides for token in tokens if token.sides]
    model["merges"] = [*old, *map(list, new)]
    if old and isinstance(old[0], str):  # the older form, which older libraries need
        model["merges"] = [*old, *map(" ".join, new)]
    return TokenizerSpec.from_json(exact_json.dumps({**spec.document, "model": model}) + "\n")


def token_problems(
    old: TokenizerSpec, new: TokenizerSpec, tokens: Sequence[NewToken]
) -> Iterator[str]:
    """Old tokens keep their IDs. Each new one can be reached, and decodes as its parts did."""
    size = len(old.id_to_token)
    if list(new.id_to_token.items())[:size] != list(old.id_to_token.items()):
        yield "an old token would have another ID"
    ending = inner = new.tokenizer.model
    if new.suffix:  # a token without the mark is made only where a word goes on
        inner = copy.deepcopy(ending)
        inner.end_of_word_suffix = None
    for token_id, token in enumerate(tokens, size):
        text = token.text.removesuffix(new.suffix)
        made = (inner if text == token.text else ending).tokenize(text)
        if [piece.id for piece in made] != [token_id]:
            yield f"no text would reach the new token {quote(token.text)}"
        # Without a decoder, tokenizers shows the tokens with spaces between them.
        if new.tokenizer.decoder is not None:
            was = old.tokenizer.decode(list(token.parts), skip_special_tokens=False)
            if new.tokenizer.decode([token_id], skip_special_tokens=False) != was:
                yield f"the new token {quote(token.text)} would not decode as its parts do"


class Parts:
    """Spells new IDs in old ones. Text that is spelled as before takes no more tokens."""

    def __init__(self, size: int, tokens: Sequence[NewToken]) -> None:
        parts = [*([i] for i in range(size)), *(token.parts for token in tokens)]
        self._parts = pa.array(parts, pa.large_list(pa.uint32()))

    def spell(self, after: Ids | list[int], before: Ids | list[int]) -> bool:
        spelled = self._parts.take(np.asarray(after, np.uint32)).flatten()
        return np.array_equal(spelled.to_numpy(), before)
