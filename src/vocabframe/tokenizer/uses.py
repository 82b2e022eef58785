"""How often a tokenizer uses each of its entries for counted words."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

import numpy as np
import polars as pl
from tokenizers import Tokenizer

from vocabframe.engine.chunks import in_slices
from vocabframe.engine.threads import in_threads
from vocabframe.native.encode import Rows, flat
from vocabframe.native.find import Finder
from vocabframe.tokenizer.kernels import Encode, model_kernel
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


def encoded(encode: Encode, words: Iterable[pl.DataFrame]) -> Encoded:
    parts = (part for frame in words for part in in_slices(frame, 2**19))
    return in_threads(lambda part: (part, encode(part["text"].rechunk().to_arrow())), parts)


def by_model(
    spec: TokenizerSpec, words: Iterable[pl.DataFrame], added: Collection[str] = ()
) -> Encoded:
    """For words that are spelled as the model gets them, or are one of the `added` tokens."""
    whole = list(spec.token_to_id if spec.model.ignore_merges else added)
    kernel = model_kernel(spec)
    for frame in words:
        own = frame.filter(_text.is_in(whole))
        ids = np.array([spec.token_to_id[text] for text in own["text"]], np.uint32)
        yield own, (ids, np.arange(len(ids) + 1))
        frame = frame.remove(_text.is_in(whole))
        if kernel:
            texts = frame["text"].rechunk().to_arrow()
            is_hard = Finder(kernel.unsure_strings, kernel.unsure).find(texts)
            yield from encoded(kernel.encode, [frame.filter(~is_hard)])
            frame = frame.filter(is_hard)
        for part in in_slices(frame):
            # tokenizers pays more for a text than for a word, so words of one count go together.
            lists = part.group_by(*_COUNTS, part=pl.int_range(pl.len()) // 256).agg("text")
            bare = Tokenizer(spec.tokenizer.model)
            found = bare.encode_batch_fast(lists["text"].to_list(), is_pretokenized=True)
            yield lists, flat([encoding.ids for encoding in found])
