"""Our own encoders for the common pipelines: the words are found, and a C kernel cuts them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from vocabframe.corpus.batches import as_texts
from vocabframe.native import missing
from vocabframe.native.count import Codes, Mask, as_chunks
from vocabframe.native.encode import MOST, Merges, Rows, gather
from vocabframe.native.find import AFTER_NARROW, POINTS, Finder, members
from vocabframe.native.match import Matcher, as_points, code_points
from vocabframe.scan import INERT
from vocabframe.tokenizer.entries import Model
from vocabframe.tokenizer.pipeline import UNSETTLED
from vocabframe.tokenizer.pretokens import Patterns
from vocabframe.tokenizer.spacing import Spacing
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.spelling import BYTE_OF_CHARACTER, UTF8_BYTES, spell
from vocabframe.tokenizer.superwords import TwoStages

Encode = Callable[[pa.Array], Rows]

NOT_NFC = rf"[^{INERT}\r]"  # text without these is in NFC already
_LOWEST = -1e100  # a sum of lower scores might overflow
_BYTES = np.zeros(0x200, np.uint8)
_BYTES[code_points("".join(BYTE_OF_CHARACTER))] = list(BYTE_OF_CHARACTER.values())


@dataclass(frozen=True)
class Kernel:
    encode: Encode  # for texts without an added token or anything unsure
    encode_words: Encode | None  # the model alone, on any words
    unsure: Mask | Codes  # characters, as `Finder` takes them
    unsure_strings: Sequence[str] = ()


def kernel_of(spec: TokenizerSpec) -> Kernel | None:
    if missing() or max(spec.size, len(spec.model.merge_rows)) >= MOST:
        return None
    if not (patterns := spec.pipeline.patterns):
        return _word_kernel(spec)
    if spec.byte_level:
        return _byte_kernel(spec, patterns)
    if not (bare := model_kernel(spec, spec.pipeline.space_mark)) or spec.model.ignore_merges:
        return None
    unsure = bare.unsure | members(UNSETTLED, True)
    return Kernel(_by_words(patterns, bare.encode), None, unsure, bare.unsure_strings)


def model_kernel(spec: TokenizerSpec, space: str = " ") -> Kernel | None:
    """The model alone, for words of its own letters, in which a space stands for `space`."""
    if missing() or spec.size >= MOST:
        return None
    model, matcher, of_letter = spec.model, _matcher(spec), np.full(POINTS, MOST, np.uint32)
    if not matcher and (model.type != "BPE" or model.prefix or model.suffix):
        return None
    letters = model.find(set(model.texts.filter(model.texts.str.len_chars() == 1)) - spec.hidden)
    of_letter[code_points("".join(letters))] = list(letters.values())
    of_letter[ord(" ")] = of_letter[ord(space)]
    merges = Merges(np.zeros(256, np.uint32), model.merge_ids)

    def encode(words: pa.Array) -> Rows:
        points, ends = as_points(words)
        if matcher:
            return matcher.cut((np.where(points == ord(" "), ord(space), points), ends))
        return merges.continued((of_letter[points], ends))

    if model.type == "WordPiece":  # whose kernel takes a space for the end of a word
        return Kernel(encode, None, np.arange(POINTS) == ord(" "))
    # Any other character may fall back to bytes, and so may the unknown token's spelling.
    return Kernel(encode, None, of_letter == MOST, [model.unk_token or ""])


def _byte_kernel(spec: TokenizerSpec, patterns: Patterns) -> Kernel | None:
    model, alphabet = spec.model, spec.model.find(BYTE_OF_CHARACTER)
    # SmolLM's alphabet lacks a few controls, and the bytes that begin the last planes.
    lacking = UTF8_BYTES - {BYTE_OF_CHARACTER[text] for text in alphabet}
    if model.type != "BPE" or model.prefix or model.suffix or lacking & {*range(0x80, 0xF1)}:
        return None
    unsure = members(UNSETTLED, True).copy()
    unsure[[byte for byte in lacking if byte < 0x80]] = True
    unsure[0x40000:] |= max(lacking, default=0) > 0xF0
    of_byte = np.array([alphabet.get(spell(bytes([byte])), 0) for byte in range(256)], np.uint32)
    merges = (TwoStages if spec.has_superwords else Merges)(of_byte, model.merge_ids)
    merged = _taking_entries_whole(model, merges.apply) if model.ignore_merges else merges.apply
    encode = _by_words(patterns, merged)
    encode = _after_nfc(encode) if spec.pipeline.normalizers else encode
    return Kernel(encode, None if lacking else lambda words: merged(_unspelled(words)), unsure)


def _word_kernel(spec: TokenizerSpec) -> Kernel | None:
    """For BERT's pipeline and XLM-R's."""
    spacing = None if spec.model.byte_fallback else Spacing.of(spec)
    if not spacing or bool(spacing.mark) != (spec.model.type == "Unigram"):
        return None
    if not (matcher := _matcher(spec, spacing.mark)):
        return None
    unsure, cut = members(spacing.unsure, True).astype(np.uint8), matcher.cut
    if spacing.mark:  # so that Hindi and Thai, whose graphemes are that long, stay with us
        unsure[members(r"[\x{800}-\x{ffff}&&\p{Age=9.0}&&\P{gcb=Prepend}]")] *= AFTER_NARROW
    return Kernel(lambda t: cut(spacing.points(t)), lambda w: cut(as_points(w)), unsure, ["\r\n"])


def _by_words(patterns: Patterns, model: Encode) -> Encode:
    def encode(texts: pa.Array) -> Rows:
        words, firsts = patterns.pretokens(texts)
        ids, offsets = model(words)
        return ids, offsets[firsts]

    return encode


def _after_nfc(encode: Encode) -> Encode:
    unnormalized = Finder((), members(NOT_NFC))

    def normalized(texts: pa.Array) -> Rows:
        mask = pl.Series(unnormalized.find(texts)).to_arrow()
        composed = [normalize("NFC", text).encode() for text in texts.filter(mask).to_pylist()]
        return encode(pc.replace_with_mask(texts, mask, as_texts(composed)) if composed else texts)

    return normalized


def _taking_entries_whole(model: Model, merged: Encode) -> Encode:
    """It looks up only the few entries that merging their own bytes does not give."""
    fits = model.texts.str.contains(f"^[{''.join(map(pl.escape_regex, BYTE_OF_CHARACTER))}]+$")
    tokens = _unspelled(model.texts.filter(fits).to_arrow()).view(pa.large_binary())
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


def _unspelled(words: pa.Array) -> pa.Array:
    points, offsets = as_points(words)
    return as_chunks(_BYTES[points], offsets)


def _matcher(spec: TokenizerSpec, mark: str = "") -> Matcher | None:
    """The model alone. It gives the unknown token where byte fallback would give bytes."""
    model, unk = spec.model, spec.unk_id
    if unk is None or model.type not in ("WordPiece", "Unigram"):
        return None
    is_shown = ~model.texts.is_in(list(spec.hidden))
    pieces = model.texts.filter(is_shown).to_arrow(), model.ids[is_shown.to_numpy()]
    if model.type == "WordPiece":
        return Matcher(*pieces, unk, prefix=model.prefix, longest_word=model.max_word_length or 0)
    # With scores above zero, unknown characters in a row might spell a piece.
    is_usual = _LOWEST < model.library_scores.min() <= 0
    return Matcher(*pieces, unk, scores=model.library_scores, mark=mark) if is_usual else None
