"""Learned entries in the place of a tokenizer's own, around the tokens that it keeps."""

import re
from collections.abc import Callable, Collection, Mapping
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from tokenizers import Tokenizer

from vocabframe.corpus.batches import as_texts
from vocabframe.counts.counts import Counts
from vocabframe.learners.learner import Entry, Learner
from vocabframe.learners.sampling import sampled
from vocabframe.model.configs import needed_ids, reads_last_ids
from vocabframe.model.stages import map_stage, pipeline_ids
from vocabframe.native import kernel
from vocabframe.native.encode import MOST, Merges
from vocabframe.show.progress import stage
from vocabframe.tokenizer import exact_json
from vocabframe.tokenizer.matching import as_points, matcher_of
from vocabframe.tokenizer.pipeline import byte_split
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.spelling import BYTE_OF_CHARACTER, spell
from vocabframe.tokenizer.tally import in_slices, token_kind
from vocabframe.tokenizer.words import word_frames

ORDERING = "kept tokens in their places, and around them the learned ones, as they were ranked"
COLUMNS: Mapping[str, Any] = {
    "slab": pl.String,
    "old_id": pl.UInt32,
    "parts": pl.List(pl.String),
    "pair_count": pl.UInt64,
    "score": pl.Float64,
}
_SENTINEL = re.compile(r"<extra_id_\d+>")  # T5's, which programs count back from the last ID


def kept_ids(spec: TokenizerSpec) -> list[int]:
    """Added tokens, bytes, and whatever the pipeline or the configs name."""
    named = {*spec.added_ids, *spec.byte_ids, *pipeline_ids(spec), *needed_ids(spec), spec.unk_id}
    return [id for id in spec.id_to_token if id in named]


def relearned(
    spec: TokenizerSpec, kept: list[int], counts: Counts, size: int, learn_from: int, added: bool
) -> tuple[TokenizerSpec, pl.DataFrame]:
    """The new tokenizer and its entries. With `added`, the counts have its added tokens whole."""
    stage("learning")
    learner = Learner(spec, {spec.id_to_token[id] for id in kept}, size)
    learner.learn(word_frames(counts, sampled(counts, learn_from)))
    learned = [text for text in learner.entries if text not in learner.kept]
    new_ids = _places(spec, kept, len(kept) + len(learned))
    old_ids, rest = {new: old for old, new in new_ids.items()}, iter(learned)
    texts = [
        spec.id_to_token[old_ids[id]] if id in old_ids else next(rest)
        for id in range(len(kept) + len(learned))
    ]
    scores = _scores(spec, learner, texts)
    new = _rewritten(spec, texts, scores, learner.merges, new_ids.__getitem__)

    how = [learner.entries.get(text) or Entry("kept") for text in texts]
    slabs = [
        "byte" if id in new.byte_ids else "kept" if id in old_ids else entry.slab
        for id, entry in enumerate(how)
    ]
    columns = {
        "slab": slabs,
        "old_id": [old_ids.get(id) if added else None for id in range(len(texts))],
        "parts": [list(entry.parts or ()) for entry in how],
        "pair_count": [entry.pair_count for entry in how],
        "score": scores or pl.repeat(None, len(texts), eager=True),
    }
    entries = pl.DataFrame(columns, COLUMNS).with_row_index("id")
    return new, entries.with_columns(
        text=pl.Series(texts, dtype=pl.String),
        count=uses(new, counts, added),
        reserved=pl.col("id").is_in([*new.special_ids, *unknown_ids(new)]),
    ).with_columns(kind=token_kind(new))


def unknown_ids(spec: TokenizerSpec) -> list[int]:
    """Unigram must name an unk, which is a byte where bytes spell all that it lacks."""
    return [] if spec.unk_id is None or spec.unk_id in spec.byte_ids else [spec.unk_id]


def _places(spec: TokenizerSpec, kept: list[int], size: int) -> dict[int, int]:
    """Kept tokens stay in order, each at its ID if that fits. Some models' last ones stay last."""
    is_sentinel = (_SENTINEL.fullmatch(spec.id_to_token[id]) for id in kept)
    stays_last, last = reads_last_ids(spec) or any(is_sentinel), max(spec.id_to_token, default=0)
    return {
        old: size - later if stays_last and old == last + 1 - later else min(old, size - later)
        for later, old in enumerate(reversed(kept), 1)
    }


def _scores(spec: TokenizerSpec, learner: Learner, texts: list[str]) -> list[float] | None:
    """Markers and bytes keep theirs. Any other kept token is as unlikely as the rarest piece."""
    if spec.model_type != "Unigram":
        return None
    learned = {text: entry.score or 0.0 for text, entry in learner.entries.items()}
    pieces, least = spec.document["model"]["vocab"], min(learned.values(), default=0.0)
    scores = {text: float(score) for text, score in pieces if text in learner.forbidden} | learned
    return [scores.get(text, least) for text in texts]


def _rewritten(
    spec: TokenizerSpec,
    texts: list[str],
    scores: list[float] | None,
    merges: Collection[tuple[str, str]],
    renumber: Callable[[int], int],
) -> TokenizerSpec:
    """The added tokens are in the model's vocabulary too, or else they would be numbered anew."""
    document, ids = dict(spec.document), {text: id for id, text in enumerate(texts)}
    model = document["model"] = {"type": spec.model_type, **document["model"], "vocab": ids}
    if scores is not None:
        model["vocab"] = [list(piece) for piece in zip(texts, scores, strict=True)]
        model["unk_id"] = None if spec.unk_id is None else renumber(spec.unk_id)
    if "merges" in model:
        model["merges"] = list(map(list, merges))
    added = (token for token in document.get("added_tokens") or [] if token["content"])
    document["added_tokens"] = [token | {"id": ids[token["content"]]} for token in added]
    for name in document.keys() & {"padding", "post_processor"}:
        document[name] = map_stage(document[name], renumber)
    return TokenizerSpec.from_json(exact_json.dumps(document) + "\n")


def uses(spec: TokenizerSpec, counts: Counts, added: bool) -> pl.Series:
    """By ID, how often the model uses each token for the counted words."""
    encode, totals = _encoding(spec), np.zeros(len(spec.id_to_token), np.uint64)
    is_added = pl.col("text").is_in([spec.id_to_token[id] for id in spec.added_ids if added])
    for frame in word_frames(counts, counts.batches()):
        for text, count in frame.filter(is_added).select("text", "count").rows():
            totals[spec.token_to_id[text]] += count
        for part in in_slices(frame.filter(~is_added)):
            np.add.at(totals, *encode(part))
    return pl.Series(totals)


def _encoding(spec: TokenizerSpec) -> Callable[[pl.DataFrame], tuple[Any, Any]]:
    """From counted words to their IDs, each with the count of its word."""
    model, ids = spec.document["model"], spec.token_to_id

    def by_tokenizers(words: pl.DataFrame) -> tuple[Any, Any]:
        # It pays more for a text than for a word, so words of one count go together.
        lists = words.group_by("count", pl.int_range(pl.len()) // 256).agg("text")
        bare = Tokenizer(spec.tokenizer.model)
        found = bare.encode_batch_fast(lists["text"].to_list(), is_pretokenized=True)
        rows = [encoding.ids for encoding in found]
        flat = np.fromiter(chain.from_iterable(rows), np.uint32)
        return flat, lists["count"].to_numpy().repeat(np.fromiter(map(len, rows), np.intp))

    matcher = matcher_of(spec) if kernel("match") else None

    def by_matcher(words: pl.DataFrame) -> tuple[Any, Any]:
        assert matcher
        flat, offsets = matcher.cut(as_points(words["text"].rechunk().to_arrow()))
        rows = np.arange(len(words)).repeat(np.diff(offsets))
        is_hard = words["text"].str.contains(" ", literal=True).to_numpy(writable=True)
        is_hard[rows[flat == spec.unk_id]] = True  # bytes may spell it
        (rest, times), is_sure = by_tokenizers(words.filter(is_hard)), ~is_hard[rows]
        counts = words["count"].to_numpy()[rows[is_sure]]
        return np.append(flat[is_sure], rest), np.append(counts, times)

    if matcher:
        return by_matcher
    is_plain = "merges" in model and not (spec.prefix or spec.suffix or model.get("ignore_merges"))
    if not (is_plain and byte_split(spec.document) and kernel("encode") and len(ids) < MOST // 2):
        return by_tokenizers
    of_byte = np.array([ids[spell(bytes([byte]))] for byte in range(256)], np.uint32)
    ranked = np.array([(ids[a], ids[b], ids[a + b]) for a, b in model["merges"]], np.uint32)
    merges, as_latin = Merges(of_byte, ranked), str.maketrans(BYTE_OF_CHARACTER)

    def by_kernel(words: pl.DataFrame) -> tuple[Any, Any]:
        data = [text.translate(as_latin).encode("latin-1") for text in words["text"].to_list()]
        flat, offsets = merges.apply(as_texts(data))
        return flat, words["count"].to_numpy().repeat(np.diff(offsets))

    return by_kernel
