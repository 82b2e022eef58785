"""Trains `bpe` and `harris`, whose entries are the 256 bytes, the learned ones and the markers."""

from functools import partial
from typing import Any

import polars as pl

from vocabframe.counts.counts import Counts, by_weight
from vocabframe.engine.codec import kinds_of
from vocabframe.errors import ConfigError, Flag
from vocabframe.learners import bpe, sampling
from vocabframe.learners.harris import learn_harris
from vocabframe.learners.harris.scoring import BYTE_COST, NAT
from vocabframe.learners.parity import Dearest
from vocabframe.learners.superwords import learn_superwords
from vocabframe.methods.train import memory
from vocabframe.methods.train.languages import Languages
from vocabframe.methods.train.result import Trained
from vocabframe.methods.train.words import words_in
from vocabframe.settings import RunConfig
from vocabframe.settings.scanning import check_room
from vocabframe.settings.training import BpeOptions, HarrisConfig
from vocabframe.show.progress import stage
from vocabframe.tokenizer.markers import Markers
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.spelling import BYTE_TEXTS, shown, spell, whole
from vocabframe.tokenizer.superwords import TwoStages
from vocabframe.tokenizer.uses import by_model, count_uses

_BY_MERGE = "bytes by value, then merges in the order in which they were learned, then BOS"
_BY_USE = "bytes by value, then segments by count descending and text ascending, then BOS"


def check_size(options: BpeOptions, markers: Markers) -> None:
    size, fixed = options.max_size, 256 + len(markers.texts)
    check_room(size, fixed, "256 bytes and the reserved entries")
    if (options.superwords or 0) > size - fixed:
        raise ConfigError(
            f"{Flag('superwords', options.superwords)} is more than the {size - fixed:,} merges "
            f"that {Flag('max_size', size)} has room for. Give about a quarter of them."
        )


def train_bpe(
    start: TokenizerSpec,
    markers: Markers,
    counts: Counts,
    options: BpeOptions,
    run: RunConfig,
    languages: Languages | None = None,
    floor_is_weighted: bool = False,
) -> Trained:
    stage("learning")
    limits = bpe.Limits(
        options.max_size - 256 - len(markers.texts),
        options.min_count * (counts.internal.counted.least_weight if floor_is_weighted else 1),
        options.max_token_length,
        set(markers.texts),
        options.learn_from,
        "weight" if floor_is_weighted else "count",
    )
    words, header = counts, dict[str, Any]()
    if options.superwords:
        is_true = options.min_count > 1 and not floor_is_weighted
        words = words_in(counts if is_true else by_weight(counts), run)
    rest = (
        languages.left_out
        if languages
        else sampling.left_out(sampling.rest(words, options.learn_from))
    )
    if languages:
        learned, header["languages"] = _with_parity(counts, languages, limits)
    elif options.superwords:
        opened = bpe.open_pretokens(sampling.kept(words, options.learn_from), limits)
        early = bpe.choose(opened, limits, limits.merges - options.superwords)
        del words, opened
        late, header["sample"] = learn_superwords(counts, early, limits, options.superwords)
        stages = ["subword"] * len(early) + ["superword"] * len(late)
        learned = bpe.as_entries(early + late, counts.batches(), encoder=TwoStages, stage=stages)
    else:
        learned = bpe.learn_bpe(counts, limits)
    memory.check_tokens(learned, run)
    tokens, pairs = list(map(spell, learned["bytes"].to_list())), learned[256:]["left", "right"]
    spec = start.with_entries(tokens, [(tokens[a], tokens[b]) for a, b in pairs.iter_rows()])
    return Trained(spec, _lay_out(learned, "merge", markers), _BY_MERGE, rest, header)


def _with_parity(
    counts: Counts, languages: Languages, limits: bpe.Limits
) -> tuple[pl.DataFrame, list[dict[str, Any]]]:
    merges = bpe.choose(dearest := Dearest(languages.rows, limits), limits, limits.merges)
    chosen, opened = dearest.chosen, dearest.languages
    told = [
        {"language": e.name, "tokens": e.cost, "merges": chosen.count(e.name), "ran_out": e.ran_out}
        for e in opened
    ]
    return bpe.as_entries(merges, counts.batches(), language=chosen), told


def train_harris(
    start: TokenizerSpec, markers: Markers, counts: Counts, config: HarrisConfig
) -> Trained:
    stage("learning")
    morphology = config.weight if config.method == "guided" else None
    ranking = partial(sampling.weighted, counts)
    learned = learn_harris(ranking, config.segments, morphology, markers.texts, config.min_count)
    costs = dict.fromkeys(BYTE_TEXTS, BYTE_COST) | dict(learned.rows())
    scores = {text: -cost / NAT for text, cost in costs.items()}
    # The segments are ordered by their use, which a tokenizer in any order tells.
    unordered = start.with_entries(scores, scores=scores)
    data = [bytes([byte]) for byte in range(256)] + [text.encode() for text in list(scores)[256:]]
    uses = count_uses(by_model(unordered, counts.batches()), len(data))
    found = pl.DataFrame({"bytes": data}).hstack(uses)
    segments = found[256:].sort(counts.internal.ranked_by, "bytes", descending=[True, False])
    entries = _lay_out(pl.concat([found.head(256), segments]), "segment", markers)
    return Trained(start.with_entries(entries["text"], scores=scores), entries, _BY_USE)


def _lay_out(pieces: pl.DataFrame, slab: str, markers: Markers) -> pl.DataFrame:
    """Ordinary entries by ID, as (bytes, count, ...), to all the entries with all their columns."""
    data = pieces["bytes"].to_list()
    decoded = pl.Series(list(map(whole, data)), dtype=pl.String)
    ordinary = pieces.with_columns(
        pl.col("bytes").bin.encode("hex"),
        text=pl.Series(list(map(shown, data))),
        kind=pl.when(decoded.is_not_null()).then(kinds_of(decoded)),
        reserved=False,
        slab=pl.when(pl.int_range(pl.len()) < 256).then(pl.lit("byte")).otherwise(pl.lit(slab)),
    )
    first = ("text", "count", "kind", "reserved", "bytes", "slab")
    return (
        pl.concat([ordinary, reserved_entries(markers)], how="diagonal")
        .with_columns(pl.col("^(count|weighted)$").fill_null(0))
        .select(*first, pl.exclude(first))
        .with_row_index("id")
    )


def spelled_bytes(entries: pl.DataFrame) -> int:
    """The size of the text that the entries' counts spell."""
    return int((entries["count"] * (entries["bytes"].str.len_bytes() // 2)).sum())


def reserved_entries(markers: Markers) -> pl.DataFrame:
    """BOS decodes to nothing, and any other marker to its spelling."""
    rows = [(text, text.encode().hex(), "reserved", True) for text in markers.reserved]
    rows[:0] = [(text, "", "bos", True) for text in markers.opening]
    return pl.DataFrame(
        rows, {"text": str, "bytes": str, "slab": str, "reserved": bool}, orient="row"
    )
