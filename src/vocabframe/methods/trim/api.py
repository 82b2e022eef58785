"""`trim`: count, select, rewrite, verify."""

from dataclasses import dataclass
from itertools import chain
from typing import Any

import polars as pl
import pyarrow as pa

from vocabframe.counts.counts import Counts, load_counts
from vocabframe.errors import ConfigError, Flag, Place, VocabframeError, notify
from vocabframe.methods.resizing import Resized, Resizing, lacking_characters
from vocabframe.methods.trim.dependencies import dead_ends_in
from vocabframe.methods.trim.method import DECISION_COLUMNS, DECISIONS
from vocabframe.methods.trim.selection import CORPUS, Selection, kept_texts, only, select_tokens
from vocabframe.methods.trim.settings import SelectionConfig
from vocabframe.result import make_vocabulary
from vocabframe.settings import FORMAT_VERSION
from vocabframe.settings.jobs import takes
from vocabframe.settings.resizing import Limits, Requests, TrimJob
from vocabframe.show.text import plural, quote, some
from vocabframe.storage.parquet import write_parquet
from vocabframe.tokenizer.comparing import Verified, compare
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.tally import TokenTally, counts_by_id, token_kind

# Bytes of memory, as measured on many distinct words: for counting, and for each original entry.
_FIXED, _PER_ENTRY = 100 * 10**6, 3_400


@dataclass(frozen=True)
class Estimate:
    """What new text of the corpus's kind would lose, by leaving out each of its tokens in turn."""

    seen_once: int  # tokens that are kept for a single occurrence, and nothing else
    broken_share: float  # of new text's tokens, those that the trim has removed


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Trimmed(Resized):
    """What `trim` gives: a vocabulary whose `save` writes the tokenizer and the model too."""

    selection: Selection
    estimate: Estimate | None = None  # None without a corpus, or if `held_out` was measured


@takes(TrimJob)
def trim(job: TrimJob) -> Trimmed:
    """Keep the tokens that a corpus and the requests need. `save` writes the result.

    `tokenizer` is a name on the hub, a folder or a tokenizer.json. Up to `verify_size` of the
    corpus is encoded with the old and the new tokenizer and compared; None leaves that out.
    All of `held_out` is compared too, to tell what the trim costs on other text.
    """
    asked = {name: getattr(job, name) for name in (*Requests.options, *Limits.options)}
    config = SelectionConfig(**asked, max_vocab_size=job.max_size)
    counts = job.counts if isinstance(job.counts, Counts | None) else load_counts(job.counts)
    has_counts = job.has_corpus or counts is not None
    work = Resizing(job, _PER_ENTRY, _FIXED, has_counts, DECISIONS)
    work.output.check(counts.internal.inputs if counts else ())
    original, spec, dead_ends = work.original, work.spec, set[int]()
    if original.model and original.model.hashes_ids:
        raise ConfigError(
            f"{Place(job.tokenizer)}: this model looks up hashes of token IDs, which a trim would "
            f"change. Pass {Flag('model', False)} to change the tokenizer alone."
        )
    by_id = counts_by_id(spec, counts)
    if job.has_corpus:
        select_tokens(spec, None, config)  # impossible requests are refused before it is read
        if spec.model_type == "WordPiece" and lacking_characters(spec):  # trained ones lack none
            work.watches.append(lambda batch: dead_ends.update(dead_ends_in(spec, batch)))
        if counts is None:
            by_id = counts_by_id(spec, counts := work.count(TokenTally(spec)))
        else:
            work.read()
    selection = select_tokens(spec, by_id, config, dead_ends=dead_ends, alphabet=job.alphabet)
    if not selection:
        raise ConfigError(
            f"No token would be kept. Give a corpus, a {Flag('preset')} or a {Flag('keep_text')}."
        )
    _warn_of_unmet_requests(spec, selection, config)
    if counts is None and config.limits_corpus:
        limits = f"{Flag('min_count')}, {Flag('top_k')} and {Flag('coverage')}"
        notify("unused_option", f"{limits} do nothing without a corpus")
    if counts is not None and not by_id:
        notify("empty", "the corpus has no tokens, so it keeps none")

    trimmed, kept = only(spec, selection.kept_ids), sorted(selection.kept_ids)
    verification = _verify(work, trimmed, config)

    columns = {
        "text": list(trimmed.token_to_id),
        "count": pl.Series([by_id.get(old, 0) for old in kept], dtype=pl.UInt64),
        "reserved": [old in spec.special_ids for old in kept],
        "old_id": pl.Series(kept, dtype=pl.UInt32),
        "reasons": [sorted(selection.provenance[old]) for old in kept],
    }
    # Some models have no row for their last added tokens, as BART's summarizers for <mask>.
    rows, reasons = [old for old in kept if old < original.rows], selection.counts_by_reason()
    alphabet = {"alphabet": True} if "alphabet" in reasons else {}
    vocabulary = make_vocabulary(
        "trim",
        pl.DataFrame(columns).with_row_index("id").with_columns(kind=token_kind(trimmed)),
        config=original.settings | config.as_json() | alphabet,
        ordering="the order of the original tokenizer's IDs",
        max_size=job.max_size,
        counts=counts,
        header={"original_size": len(spec.id_to_token), "counts_by_reason": reasons},
        files=original.files(trimmed, rows) | {DECISIONS: _decisions(spec, selection)},
        inputs=original.inputs,
    )
    estimate = _estimate(selection, by_id) if by_id and job.held_out is None else None
    own = {"verification": verification, "selection": selection, "estimate": estimate}
    return work.finish(Trimmed, vocabulary, trimmed, rows, **own)


def _decisions(spec: TokenizerSpec, found: Selection) -> bytes:
    def lists(sets: Any) -> list[Any]:
        return [sorted(sets[id]) if id in sets else None for id in ids]

    ids = list(spec.id_to_token)
    causes = {**found.limited, **dict.fromkeys(found.capped_ids, "max_size")}
    columns = {
        "old_id": ids,
        "text": list(spec.id_to_token.values()),
        "decoded": list(spec.decoded.values()),
        "removed_by": [None if id in found.kept_ids else causes.get(id, "unused") for id in ids],
        "requested": lists(found.dropped_requested),
        "role": list(map(found.roles.get, ids)),
        "needed_by": lists(found.needed_by),
    }
    frame = pl.DataFrame(pa.table(columns)).cast(DECISION_COLUMNS)
    sink = pa.BufferOutputStream()
    write_parquet(sink, [frame], {"format_version": FORMAT_VERSION})
    return bytes(sink.getvalue())


def _estimate(selection: Selection, counts: dict[int, int]) -> Estimate:
    """Good and Turing's: a token that is seen once would have been removed but for that place."""
    unasked = {i for i, reasons in selection.provenance.items() if reasons == {CORPUS}}
    once = sum(counts[i] == 1 for i in unasked - selection.needed_by.keys())
    removed = sum(count for i, count in counts.items() if i not in selection.kept_ids)
    return Estimate(once, (once + removed) / sum(counts.values()))


def _verify(work: Resizing, trimmed: TokenizerSpec, config: SelectionConfig) -> Verified | None:
    """Compare the two tokenizers, and refuse a change that the settings rule out."""
    verification, change = work.verify(trimmed)
    if config.max_vocab_size is None:
        texts = list(chain(*kept_texts(work.spec, config).values()))
        asked = pl.DataFrame({"text": texts}, {"text": pl.String}).with_row_index("document")
        change = None if config.limits_corpus else change
        if change := change or compare(work.spec, trimmed, asked, whole=True)[1]:
            raise VocabframeError(
                f"Verification failed: the corpus or a kept text would encode differently: "
                f"{change}. Nothing was written. Leave out any {Flag('counts')}, which may be of "
                f"other text, or keep those tokens with {Flag('keep_token')}."
            )
    return verification


def _warn_of_unmet_requests(spec: TokenizerSpec, found: Selection, config: SelectionConfig) -> None:
    def listed(tokens: list[str]) -> str:
        return f"{plural(len(tokens), 'requested token')}: {some(list(map(quote, tokens)))}"

    if unknown := found.unknown_tokens:
        advice = f"Spell a token as the tokenizer does, or use {Flag('keep_text')}"
        notify("unmet_request", f"the tokenizer lacks {listed(unknown)}. {advice}")
    if dropped := [spec.id_to_token[old] for old in found.dropped_requested]:
        notify("unmet_request", f"{Flag('max_size')} took {listed(dropped)}")
    used = set().union(*found.provenance.values(), *found.dropped_requested.values())
    for pattern in config.keep_pattern:
        if f"pattern:{pattern}" not in used:
            notify("unused_option", f"the pattern {pattern} matches the decoded text of no token")
