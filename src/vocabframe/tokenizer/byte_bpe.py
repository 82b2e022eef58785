"""Encodes with a byte-level BPE: the pre-tokens are found here, and a kernel merges their bytes."""

from collections.abc import Callable
from functools import partial
from unicodedata import normalize

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from vocabframe.corpus.batches import as_texts
from vocabframe.native.count import as_chunks
from vocabframe.native.encode import MOST, Merges, Rows, gather
from vocabframe.native.find import Finder, members
from vocabframe.native.match import as_points, code_points
from vocabframe.scan import INERT
from vocabframe.tokenizer.entries import Model
from vocabframe.tokenizer.kernel import Kernel
from vocabframe.tokenizer.pipeline import UNSETTLED
from vocabframe.tokenizer.pretokens import pretokens
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.spelling import BYTE_OF_CHARACTER, UTF8_BYTES, spell
from vocabframe.tokenizer.superwords import TwoStages

NOT_NFC = rf"[^{INERT}\r]"  # text without these is in NFC already
_Merging = Callable[[pa.Array], Rows]
_BYTES = np.zeros(0x200, np.uint8)
_BYTES[code_points("".join(BYTE_OF_CHARACTER))] = list(BYTE_OF_CHARACTER.values())


def byte_kernel(spec: TokenizerSpec) -> Kernel | None:
    """For a known rule for pre-tokens and then a byte-level BPE, with at most NFC before them."""
    model, split = spec.model, spec.pipeline.byte_split or spec.phrase_split
    patterns, alphabet = spec.pipeline.known_patterns, model.find(BYTE_OF_CHARACTER)
    find = partial(pretokens, split=split) if split else patterns.pretokens if patterns else None
    if not find or model.prefix or model.suffix or len(model.merge_rows) >= MOST:
        return None
    of_byte = np.array([alphabet.get(spell(bytes([byte])), 0) for byte in range(256)], np.uint32)
    merges = (TwoStages if spec.has_superwords else Merges)(of_byte, model.merge_ids)
    merged = _taking_entries_whole(model, merges.apply) if model.ignore_merges else merges.apply
    unnormalized = Finder((), members(NOT_NFC)) if spec.pipeline.normalizers else None

    def encode(texts: pa.Array) -> Rows:
        if unnormalized and (found := unnormalized.find(texts)).any():
            mask = pl.Series(found).to_arrow()
            composed = [normalize("NFC", text).encode() for text in texts.filter(mask).to_pylist()]
            texts = pc.replace_with_mask(texts, mask, as_texts(composed))
        words, firsts = find(texts)
        ids, offsets = merged(words)
        return ids, offsets[firsts]

    # SmolLM's alphabet lacks a few controls, and the bytes that begin the last planes.
    lacking = UTF8_BYTES - {BYTE_OF_CHARACTER[text] for text in alphabet}
    unsure = members(UNSETTLED, True).copy()
    unsure[[byte for byte in lacking if byte < 0x80]] = True
    unsure[0x40000:] |= max(lacking, default=0) > 0xF0
    if any(0x80 <= byte <= 0xF0 for byte in lacking):
        return None
    return Kernel(encode, None if lacking else lambda words: merged(_unspelled(words)), unsure)


def _taking_entries_whole(model: Model, merged: _Merging) -> _Merging:
    """It looks up only the few entries that merging their own bytes does not give."""
    fits = model.texts.str.contains(f"^[{''.join(map(pl.escape_regex, BYTE_OF_CHARACTER))}]+$")
    tokens = _unspelled(as_points(model.texts.filter(fits).to_arrow())).view(pa.large_binary())
    ids, (reached, offsets) = model.ids[fits.to_numpy()], merged(tokens)
    differs = (np.diff(offsets) > 1) | (reached[offsets[:-1]] != ids)
    tokens, ids = tokens.filter(pl.Series(differs).to_arrow()), ids[differs]

    def whole_or_merged(words: pa.Array) -> Rows:
        places = pl.Series(pc.index_in(words.view(pa.large_binary()), tokens)).to_numpy()
        rows = np.where(np.isnan(places), np.arange(len(words)) + len(ids), places)
        found, ends = merged(words)
        every = np.append(ids, found), np.append(np.arange(len(ids)), ends + len(ids))
        return gather(every, rows.astype(np.uint32), np.arange(len(words) + 1))

    return whole_or_merged


def _unspelled(words: Rows) -> pa.Array:
    return as_chunks(_BYTES[words[0]], words[1])
