"""`grow`: add terms, count words, learn more tokens, rewrite, verify."""

from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from vocabframe.counts.counts import Counts
from vocabframe.engine.chunks import longest
from vocabframe.errors import Flag, VocabframeError, notify
from vocabframe.learners.sampling import text_size
from vocabframe.learners.unigram import unigram_memory
from vocabframe.methods.grow.learning import NewToken, holds_script, learn
from vocabframe.methods.grow.pieces import LEARN_FROM, learn_pieces
from vocabframe.methods.grow.result import (
    Grown,
    Joining,
    as_vocabulary,
    in_old_tokens,
    joining,
    model_rows,
    with_tokens,
)
from vocabframe.methods.grow.terms import check_terms, read_terms, ways, with_terms
from vocabframe.methods.grow.words import check_growable, encode_words, word_tally
from vocabframe.methods.resizing import Resizing
from vocabframe.model.configs import check_room
from vocabframe.native.encode import Rows
from vocabframe.settings.jobs import takes
from vocabframe.settings.resizing import GrowJob
from vocabframe.show.progress import stage
from vocabframe.show.text import byte_size, plural, quote
from vocabframe.tokenizer.comparing import Change
from vocabframe.tokenizer.encoder import ENCODING
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.uses import count_uses

# Bytes of memory, as measured: to count and write, for each entry, and for each byte of words.
_FIXED, _PER_ENTRY, _PER_BYTE = 160 * 10**6, 4_500, 24
_PER_PART, _PER_CHARACTER = 120, 24  # of the new tokens


@takes(GrowJob)
def grow(job: GrowJob) -> Grown:
    """Give a tokenizer terms and markers, and `add` tokens from a corpus. `save` writes the result.

    `tokenizer` is a name on the hub, a folder or a tokenizer.json. Up to `verify_size` of the
    corpus, and all of `held_out`, is encoded with the old and the new tokenizer and compared.
    """
    add, scripts = job.add or 0, sorted(set(job.script))
    holds = holds_script(scripts) if scripts else None
    terms, markers = read_terms(job), list(job.add_special)
    work = Resizing(job, _PER_ENTRY, _FIXED, has_counts=bool(add))
    original, spec = work.original, work.spec
    check_growable(spec, learns=bool(add))
    base, named = with_terms(spec, terms, markers)
    check_room(spec, len(named) + add)
    check_terms(spec, base, terms)  # before the corpus is read

    size, grown, tokens, counts = len(spec.id_to_token), base, named, None
    used, figures = pl.zeros(len(base.id_to_token), pl.UInt64, eager=True), {"tokens_before": 0}
    if add:
        counts = work.count(word_tally(base))
        _check_memory(work, counts)
        words = counts.frame
        before = encode_words(base, words["text"])
        learned = _learned(work, base, counts, before, job, holds, terms)
        if len(learned) < add:
            within = f" in {' or '.join(scripts)}" if scripts else ""
            supplied = plural(len(learned), "new token")
            within += f" under {Flag('min_count', job.min_count)}" if job.min_count > 1 else ""
            notify("small_corpus", f"the corpus supplies only {supplied}{within}, not {add:,}")
        grown, tokens = with_tokens(base, learned), in_old_tokens(size, named + learned)
        _check_decoding(base, grown, learned)
        check_terms(spec, grown, terms)
        after = encode_words(grown, words["text"])
        used, was = (count_uses([(words, w)], size + len(tokens))["count"] for w in (after, before))
        in_terms = sum(was[id] * (len(t.parts) - 1) for id, t in enumerate(named, size))
        figures = {"tokens_before": int(was.sum()) + in_terms}
    elif job.has_corpus:
        work.read()

    are_joined = joining(size, (token.parts for token in tokens))
    figures |= _check_words(base, are_joined, before, after) if add else {}
    verification = work.verify(grown, partial(_check_text, base, bool(named), are_joined))[0]
    asked = {"add": add, "script": scripts, "add_token": terms, "add_special": markers}
    asked["min_count"] = job.min_count if add and job.min_count > 1 else 0
    config = {name: value for name, value in asked.items() if value}
    vocabulary = as_vocabulary(original, grown, tokens, counts, config, used, figures)
    rows = model_rows(original, tokens)
    return work.finish(Grown, vocabulary, grown, rows, verification=verification)


def _learned(
    work: Resizing,
    base: TokenizerSpec,
    counts: Counts,
    words: Rows,
    job: GrowJob,
    holds: Callable[[bytes], bool] | None,
    terms: list[str],
) -> list[NewToken]:
    stage("learning")
    add, least = job.add or 0, job.min_count
    if base.model_type == "BPE":
        numbers = counts.frame.select("count", weight=counts.internal.ranked_by)
        tokens = learn(base, words, numbers, add, least, holds)
    else:
        ids = {id for term in terms for way in ways(base, term) for id in way} - base.added_ids
        whole = [base.id_to_token[id] for id in sorted(ids)]
        tokens = learn_pieces(base, counts, add, least, holds, whole)
    spelled, joined = sum(len(t.text) for t in tokens), sum(len(t.parts) for t in tokens)
    needed = work.held + spelled * _PER_CHARACTER + joined * _PER_PART
    work.budget.require(needed, f"Writing new tokens of {plural(spelled, 'character')} in all")
    return tokens


def _check_decoding(base: TokenizerSpec, grown: TokenizerSpec, tokens: list[NewToken]) -> None:
    """A merge decodes as its parts did. Without a decoder, tokenizers puts spaces between them."""
    if base.model_type == "BPE" and base.pipeline.decoder:
        for id, token in enumerate(tokens, len(base.id_to_token)):
            if grown.tokenizer.decode([id], False) != base.tokenizer.decode(token.parts, False):
                raise _failure(f"the new token {quote(token.text)} would not decode as its parts")


def _check_words(
    base: TokenizerSpec, are_joined: Joining, before: Rows, after: Rows
) -> dict[str, int]:
    """Hold every word to its family's promise. Where words may get longer, count those that do."""
    if base.model_type == "BPE":
        if not are_joined(after[0], before[0]):
            raise _failure("a word would not be its old tokens, joined")
        return {}
    was_known, is_known = (
        np.diff(np.append(0, (ids == base.unk_id).cumsum())[offsets]) == 0
        for ids, offsets in (before, after)
    )
    if (was_known & ~is_known).any():
        raise _failure("a word that was known would have an unk")
    return {"longer_words": int((was_known & (np.diff(after[1]) > np.diff(before[1]))).sum())}


def _check_text(base: TokenizerSpec, has_terms: bool, are_joined: Joining, change: Change) -> None:
    """The words left out the pipeline, and real text does not."""
    before = base.encode(change.text) if has_terms else change.before
    if base.model_type == "BPE" and not are_joined(change.after, before):
        raise _failure(f"{quote(change.text)} would not be its old tokens, joined")
    if base.unk_id in change.after and base.unk_id not in before:
        raise _failure(f"{quote(change.text)} would have an unk")


def _check_memory(work: Resizing, counts: Counts) -> None:
    text, word = text_size(counts), max(map(longest, counts.batches()), default=0)
    needed = work.held + max(text * _PER_BYTE, word * ENCODING)
    needed += 0 if work.spec.model_type == "BPE" else unigram_memory(min(text, LEARN_FROM))
    work.budget.require(needed, f"Learning from {byte_size(text)} of distinct words")


def _failure(problem: str) -> VocabframeError:
    return VocabframeError(
        f"Verification failed: {problem}. Nothing was written. This tokenizer's pipeline does "
        "something that `grow` cannot follow."
    )
