"""`trim`: count, select, rewrite, verify."""

from itertools import chain

import polars as pl

from vocabframe.corpus import Batch
from vocabframe.counts.counts import Counts, load_counts
from vocabframe.errors import ConfigError, Flag, Place, VocabframeError, notify
from vocabframe.methods.resizing import Resizing
from vocabframe.methods.trim.dependencies import can_bypass_dead_ends, dead_ends_in
from vocabframe.methods.trim.explaining import DECISIONS
from vocabframe.methods.trim.result import Trimmed, as_vocabulary, estimate, model_rows
from vocabframe.methods.trim.selection import (
    Selection,
    SelectionConfig,
    kept_texts,
    only,
    select_tokens,
)
from vocabframe.settings.jobs import takes
from vocabframe.settings.resizing import TrimJob
from vocabframe.show.text import plural, quote, some
from vocabframe.tokenizer.comparing import Verified, compare
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.tally import TokenTally, counts_by_id

# Bytes of memory, as measured on many distinct words: for counting, and for each original entry.
_FIXED, _PER_ENTRY = 100 * 10**6, 3_400


@takes(TrimJob)
def trim(job: TrimJob) -> Trimmed:
    """Keep the tokens that a corpus and the requests need. `save` writes the result.

    `tokenizer` is a name on the hub, a folder or a tokenizer.json. Up to `verify_size` of the
    corpus is encoded with the old and the new tokenizer and compared; None leaves that out.
    All of `held_out` is compared too, to tell what the trim costs on other text.
    """
    config = SelectionConfig.of(job)
    counts = job.counts if isinstance(job.counts, Counts | None) else load_counts(job.counts)
    has_counts = job.has_corpus or counts is not None
    work = Resizing(job, _PER_ENTRY, _FIXED, files=[DECISIONS], has_counts=has_counts)
    work.output.check(counts.internal.inputs if counts else ())
    if work.original.model and work.original.model.hashes_ids:
        raise ConfigError(
            f"{Place(job.tokenizer)}: this model looks up hashes of token IDs, which a trim would "
            f"change. Pass {Flag('model', False)} to change the tokenizer alone."
        )
    spec, dead_ends = work.spec, set[int]()
    by_id = counts_by_id(spec, counts)
    if job.has_corpus:  # impossible requests are refused before it is read
        select_tokens(spec, None, config)

    def note_dead_ends(batch: Batch) -> None:
        dead_ends.update(dead_ends_in(spec, batch))

    watch = note_dead_ends if can_bypass_dead_ends(spec) else None
    if job.has_corpus and counts is None:
        counts = work.count(TokenTally(spec), watch)
        by_id = counts_by_id(spec, counts)
    elif job.has_corpus:
        work.read(watch)
    selection = select_tokens(spec, by_id, config, dead_ends=dead_ends, alphabet=job.alphabet)
    if not selection:
        raise ConfigError(
            f"No token would be kept. Give a corpus, a {Flag('preset')} or a {Flag('keep_text')}."
        )
    _warn_of_unmet_requests(spec, selection, config, counts)

    trimmed = only(spec, selection.kept_ids)
    verification = _verify(work, trimmed, config)
    return work.finish(
        Trimmed,
        as_vocabulary(work.original, trimmed, selection, config, counts),
        trimmed,
        model_rows(work.original, selection),
        verification=verification,
        selection=selection,
        estimate=estimate(selection, by_id) if job.held_out is None else None,
    )


def _verify(work: Resizing, trimmed: TokenizerSpec, config: SelectionConfig) -> Verified | None:
    """Compare the two tokenizers, and refuse a change that the settings rule out."""
    spec, is_capped = work.spec, config.max_vocab_size is not None
    if not is_capped:
        texts = list(chain(*kept_texts(spec, config).values()))
        asked = pl.DataFrame({"text": texts}, {"text": pl.String}).with_row_index("document")
        if change := compare(spec, trimmed, asked, whole=True)[1]:
            raise VocabframeError(
                f"Verification failed: a kept text would encode differently: {change}. "
                f"Nothing was written. Keep the tokens that it needs with {Flag('keep_token')}."
            )
    verification, change = work.verify(trimmed)
    if verification and change and not (is_capped or config.limits_corpus):
        raise VocabframeError(
            f"Verification failed: {plural(verification.changed_documents, 'document')} would "
            f"encode differently, though no limit was set: {change}. Nothing was written. "
            f"Count the corpus again, without {Flag('counts')}."
        )
    return verification


def _warn_of_unmet_requests(
    spec: TokenizerSpec, selection: Selection, config: SelectionConfig, counts: Counts | None
) -> None:
    if unknown := selection.unknown_tokens:
        notify(
            "unmet_request",
            f"the tokenizer lacks {plural(len(unknown), 'requested token')}: "
            f"{some([quote(token) for token in unknown])}. "
            f"Spell a token as the tokenizer does, or use {Flag('keep_text')}",
        )
    if dropped := [quote(spec.id_to_token[old]) for old in selection.dropped_requested]:
        notify(
            "unmet_request",
            f"{Flag('max_size')} took {plural(len(dropped), 'requested token')}: {some(dropped)}",
        )
    used = set().union(*selection.provenance.values(), *selection.dropped_requested.values())
    for pattern in config.keep_pattern:
        if f"pattern:{pattern}" not in used:
            notify("unused_option", f"the pattern {pattern} matches the decoded text of no token")
    if counts is None and config.limits_corpus:
        notify(
            "unused_option",
            f"{Flag('min_count')}, {Flag('top_k')} and {Flag('coverage')} do nothing without a "
            "corpus",
        )
    if counts is not None and not counts.total_tokens:
        notify("empty", "the corpus has no tokens, so it keeps none")
