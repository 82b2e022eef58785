"""How often a tokenizer uses each of its entries for counted words."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain

import numpy as np
import polars as pl
import pyarrow as pa
from tokenizers import Tokenizer

from vocabframe.engine.chunks import in_slices
from vocabframe.engine.threads import in_threads
from vocabframe.native import kernel
from vocabframe.native.encode import Merges, Rows
from vocabframe.native.match import as_points
from vocabframe.tokenizer.matching import matcher_of
from vocabframe.tokenizer.spec import TokenizerSpec

Encoded = Iterator[tuple[pl.DataFrame, Rows]]  # slices of words, each with a row of IDs for a word

_COUNTS = "count", "^weighted$"
_text = pl.col("text")


def count_uses(words: Iterable[tuple[pl.DataFrame, Rows]], size: int) -> pl.DataFrame:
    """A row for each ID, with its `count`, and its `weighted` count if the words have one."""
    totals = defaultdict(lambda: np.zeros(size, np.uint64), count=np.zeros(size, np.uint64))
    for part, (ids, offsets) in words:
        for column in part.select(_COUNTS):
            np.add.at(totals[column.name], ids, column.to_numpy().repeat(np.diff(offsets)))
    return pl.DataFrame(totals)


def encoded(encode: Callable[[pa.Array], Rows], words: Iterable[pl.DataFrame]) -> Encoded:
    parts = (part for frame in words for part in in_slices(frame, 2**19))
    return in_threads(lambda part: (part, encode(part["text"].rechunk().to_arrow())), parts)


def by_model(
    spec: TokenizerSpec, words: Iterable[pl.DataFrame], added: Collection[str] = ()
) -> Encoded:
    """For words that are spelled as the model gets them, or are one of the `added` tokens."""
    whole, kernels = list(spec.token_to_id if spec.model.ignore_merges else added), _kernel(spec)
    for frame in words:
        own = frame.filter(_text.is_in(whole))
        ids = np.array([spec.token_to_id[text] for text in own["text"]], np.uint32)
        yield own, (ids, np.arange(len(ids) + 1))
        frame = frame.remove(_text.is_in(whole))
        if kernels:
            encode, is_hard = kernels[0], frame["text"].str.contains(kernels[1])
            yield from encoded(encode, [frame.filter(~is_hard)])
            frame = frame.filter(is_hard)
        for part in in_slices(frame, 2**18):
            # tokenizers pays more for a text than for a word, so words of one count go together.
            lists = part.group_by(*_COUNTS, part=pl.int_range(pl.len()) // 256).agg("text")
            bare = Tokenizer(spec.tokenizer.model)
            found = bare.encode_batch_fast(lists["text"].to_list(), is_pretokenized=True)
            rows = [encoding.ids for encoding in found]
            yield lists, (np.fromiter(chain(*rows), np.uint32), np.cumsum([0, *map(len, rows)]))


def _kernel(spec: TokenizerSpec) -> tuple[Callable[[pa.Array], Rows], str] | None:
    """A faster model, and a pattern for the words that it leaves to tokenizers."""
    model = spec.model
    letters = {ord(text): id for text, id in model.vocab.items() if len(text) == 1}
    unknown = "[^" + "".join(rf"\x{{{point:x}}}" for point in letters) + "]" if letters else ""
    if kernel("match") and (matcher := matcher_of(spec)):
        unk = pl.escape_regex(model.unk_token or "")
        hard = " " if model.type == "WordPiece" else f"{unknown}|{unk}"
        return lambda words: matcher.cut(as_points(words)), hard
    if model.type != "BPE" or model.prefix or model.suffix or not kernel("encode"):
        return None
    merges, ids = Merges(np.zeros(256, np.uint32), model.merge_ids), np.zeros(0x110000, np.uint32)
    ids[list(letters)] = list(letters.values())

    def merged(words: pa.Array) -> Rows:
        points, offsets = as_points(words)
        return merges.continued((ids[points], offsets))

    return merged, unknown
