"""Trains `bpe` and `harris`, whose entries are the 256 bytes, the learned ones and the markers."""

from functools import partial
from typing import Any

import polars as pl

from vocabframe.counts.counts import Counts, by_weight, is_ranked
from vocabframe.engine.budget import Budget
from vocabframe.engine.codec import kinds_of
from vocabframe.errors import ConfigError, Flag
from vocabframe.learners import bpe, sampling
from vocabframe.learners.harris import learn_harris
from vocabframe.learners.harris.scoring import BYTE_COST, NAT
from vocabframe.learners.parity import learn_parity
from vocabframe.learners.superwords import learn_superwords
from vocabframe.methods.train.languages import read_languages
from vocabframe.methods.train.result import Trained
from vocabframe.methods.train.words import words_in
from vocabframe.settings import RunConfig
from vocabframe.settings.scanning import check_room
from vocabframe.settings.training import BpeOptions, HarrisConfig
from vocabframe.show.progress import stage
from vocabframe.show.text import byte_size
from vocabframe.tokenizer.markers import Markers
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.spelling import BYTE_TEXTS, shown, spell, whole
from vocabframe.tokenizer.uses import by_model, count_uses

_BY_MERGE = "bytes by value, then merges in the order in which they were learned, then BOS"
_BY_USE = "bytes by value, then segments by count descending and text ascending, then BOS"
_BYTES = [bytes([byte]) for byte in range(256)]
_WRITTEN = 45  # bytes of memory for each byte of the tokens, which several files spell out


def merges_for(options: BpeOptions, markers: Markers) -> int:
    size, fixed = options.max_size, 256 + len(markers.texts)
    check_room(size, fixed, "256 bytes and the reserved entries")
    if (options.superwords or 0) > size - fixed:
        raise ConfigError(
            f"{Flag('superwords', options.superwords)} is more than the {size - fixed:,} merges "
            f"that {Flag('max_size', size)} has room for. Give about a quarter of them."
        )
    return size - fixed


def train_bpe(
    start: TokenizerSpec,
    markers: Markers,
    counts: Counts,
    options: BpeOptions,
    run: RunConfig,
    languages: bytes | None,
) -> Trained:
    """`languages` is the file that `count_languages` gave."""
    stage("learning")
    least = 1 if options.learner_rules else counts.internal.counted.least_weight
    limits = bpe.Limits(
        merges_for(options, markers),
        options.min_count * least,
        options.max_token_length,
        set(markers.texts),
        options.learn_from,
        "count" if options.learner_rules else "weight",
    )
    header: dict[str, Any] = {}
    if languages:
        rows, rest = read_languages(languages)
        learned, header["languages"] = learn_parity(rows, counts, limits)
    elif number := options.superwords:
        words = words_in(counts if options.learner_rules else by_weight(counts), run)
        rest = sampling.left_out(sampling.rest(words, options.learn_from))
        opened = bpe.open_pretokens(sampling.kept(words, options.learn_from), limits)
        early = bpe.choose(opened, limits, limits.merges - number)
        del words, opened
        learned, header["sample"] = learn_superwords(counts, early, limits, number)
    else:
        rest = sampling.left_out(sampling.rest(counts, options.learn_from))
        learned = bpe.learn_bpe(counts, limits)
    # A long run gives tokens several times its size, which only the merging shows.
    size, advice = sum(learned["bytes"].bin.size()), f" Or set {Flag('max_token_length')}."
    Budget.of(run).require(size * _WRITTEN, f"Writing tokens of {byte_size(size)} in all", advice)
    tokens, pairs = list(map(spell, learned["bytes"].to_list())), learned[256:]["left", "right"]
    spec = start.with_entries(tokens, [(tokens[a], tokens[b]) for a, b in pairs.iter_rows()])
    return Trained(spec, _lay_out(learned, "merge", markers), _BY_MERGE, header | rest)


def train_harris(
    start: TokenizerSpec, markers: Markers, counts: Counts, config: HarrisConfig
) -> Trained:
    stage("learning")
    ranking = partial(sampling.weighted, counts)
    learned = learn_harris(ranking, config.segments, config.weight, markers.texts, config.min_count)
    costs = dict.fromkeys(BYTE_TEXTS, BYTE_COST) | dict(learned.rows())
    scores = {text: -cost / NAT for text, cost in costs.items()}
    # The segments are ordered by their use, which a tokenizer in any order tells.
    unordered = start.with_entries(scores, scores=scores)
    uses = count_uses(by_model(unordered, counts.batches()), len(scores))
    found = pl.DataFrame({"bytes": [*_BYTES, *map(str.encode, list(scores)[256:])]}).hstack(uses)
    segments = found[256:].sort(counts.internal.ranked_by, "bytes", descending=[True, False])
    entries = _lay_out(pl.concat([found.head(256), segments]), "segment", markers)
    return Trained(start.with_entries(entries["text"], scores=scores), entries, _BY_USE, {})


def _lay_out(pieces: pl.DataFrame, slab: str, markers: Markers) -> pl.DataFrame:
    """Ordinary entries by ID, as (bytes, count, ...), to all the entries with all their columns."""
    data = pieces["bytes"].to_list()
    decoded = pl.Series(list(map(whole, data)), dtype=pl.String)
    kind = pl.when(decoded.is_not_null()).then(kinds_of(decoded))
    others = pieces.drop("bytes").with_columns(kind=kind)
    others = pl.concat([others, others.clear(len(markers.texts))])
    entries = _spellings(data, slab, markers).hstack(others)
    first = ("text", "count", "kind", "reserved", "bytes", "slab")
    entries = entries.with_columns(pl.col("^(count|weighted)$").fill_null(0))
    return entries.select(*first, pl.exclude(first)).with_row_index("id")


def _spellings(data: list[bytes], slab: str, markers: Markers) -> pl.DataFrame:
    """BOS decodes to nothing, and any other marker to its spelling."""
    opening, reserved = markers.opening, markers.reserved
    slabs = ["byte"] * 256 + [slab] * (len(data) - 256)
    columns = {
        "text": [*map(shown, data), *markers.texts],
        "bytes": [*map(bytes.hex, [*data, *[b""] * len(opening), *map(str.encode, reserved)])],
        "slab": slabs + ["bos"] * len(opening) + ["reserved"] * len(reserved),
    }
    return pl.DataFrame(columns).with_columns(reserved=pl.int_range(pl.len()) >= len(data))


def layout_problem(entries: pl.DataFrame, slab: str, markers: Markers) -> str | None:
    """How stored entries differ from what `_lay_out` makes of their bytes."""
    learned = entries.head(-len(markers.texts) or len(entries))[256:]
    try:
        expected = _spellings([*_BYTES, *map(bytes.fromhex, learned["bytes"])], slab, markers)
        if not entries.select(expected.columns).equals(expected):
            return f"its entries are not the 256 bytes, the {slab}s and the config's markers"
        if slab == "segment":
            return None if is_ranked(learned) else "the segments are not in the order of their use"
        left, right = (entries["bytes"].gather(learned[side]) for side in ("left", "right"))
    except (pl.exceptions.PolarsError, TypeError, ValueError):
        return "its entries lack their bytes, or the columns of their method"
    return None if learned["bytes"].equals(left + right) else "a merge is not made of its two parts"


def spelled_bytes(entries: pl.DataFrame) -> int:
    """The size of the text that the entries' counts spell."""
    return int((entries["count"] * (entries["bytes"].str.len_bytes() // 2)).sum())
