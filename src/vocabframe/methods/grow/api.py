"""`grow`: count words, learn merges, rewrite, verify."""

from vocabframe.artifacts.result import saved
from vocabframe.checkpoint.configs import check_room
from vocabframe.checkpoint.original import Original
from vocabframe.counts.counting import count_sources
from vocabframe.counts.counts import Counts
from vocabframe.engine.budget import Budget
from vocabframe.errors import VocabframeError, notify
from vocabframe.methods.grow.learning import holds_script, learn
from vocabframe.methods.grow.result import (
    Grown,
    Parts,
    as_vocabulary,
    model_rows,
    token_problems,
    uses,
    with_tokens,
)
from vocabframe.methods.grow.words import WordTally, check_growable, encode_words
from vocabframe.settings import RunConfig, given
from vocabframe.settings.jobs import takes
from vocabframe.settings.resizing import GrowJob
from vocabframe.show.progress import stage
from vocabframe.show.text import byte_size, plural, quote
from vocabframe.storage.outputs import files_named
from vocabframe.subword.comparing import Change, Verified, compare, measure, open_held_out
from vocabframe.subword.sampling import Sample
from vocabframe.subword.spec import TokenizerSpec

# Bytes of memory, as measured: to count and write, for each entry, and for each byte of words.
_FIXED, _PER_ENTRY, _PER_BYTE = 160 * 10**6, 4_500, 24


@takes(GrowJob)
def grow(job: GrowJob) -> Grown:
    """Add `add` tokens to a BPE tokenizer by continuing its training. `save` writes the result.

    `tokenizer` is a name on the hub, a folder or a tokenizer.json. Up to `verify_size` of the
    corpus, and all of `held_out`, is encoded with the old and the new tokenizer and compared.
    """
    add, size, scripts = job.add, job.verify_size or 0, sorted(set(job.script))
    holds = holds_script(scripts) if scripts else None
    # All that can be refused without the corpus is refused before it is counted.
    original = Original.open(
        job.tokenizer, job.revision, job.model, job.pad_to_multiple, check_growable
    )
    spec, unseen = original.spec, open_held_out(job.held_out, job.given)
    check_room(spec, add)
    output = original.output(job.out, job.force, (), has_counts=True)
    output.check([*files_named(*job.files), *(unseen.sources if unseen else ())])

    budget, held = Budget.of(RunConfig.pick(job.given)), _FIXED + _PER_ENTRY * len(spec.id_to_token)
    budget.require(held, f"A tokenizer of {len(spec.id_to_token):,} entries")
    sample = Sample(spec, size, budget)
    watch = sample.see if size else None
    counts = count_sources(job.source, WordTally(spec), job.given, output, watch)
    _check_memory(counts, budget, held)
    words = counts.frame
    before = encode_words(spec, words["text"])
    stage("learning")
    tokens = learn(spec, before, words[counts.inside.ranked_by].to_numpy(), add, holds)
    if len(tokens) < add:
        within = f" in {' or '.join(scripts)}" if scripts else ""
        notify(
            "small_corpus",
            f"the corpus supplies only {plural(len(tokens), 'new token')}{within}, not {add:,}",
        )

    grown, parts = with_tokens(spec, tokens), Parts(len(spec.id_to_token), tokens)
    for problem in token_problems(spec, grown, tokens):
        raise _failure(problem)
    after = encode_words(grown, words["text"])
    if not parts.spell(after[0], before[0]):
        raise _failure("a word would not be its old tokens, joined")
    verification = _compare(spec, grown, parts, sample) if size else None
    used, was = (uses(each, words["count"], len(grown.id_to_token)) for each in (after, before))
    config = given({"add": add, "script": scripts or None})
    result = Grown(
        **vars(as_vocabulary(original, grown, tokens, counts, config, used, int(was.sum()))),
        verification=verification,
        savings=original.savings(model_rows(original, tokens)),
        held_out=measure(spec, grown, unseen, counts, budget) if unseen else None,
    )
    return saved(result, output)


def _check_memory(counts: Counts, budget: Budget, held: int) -> None:
    text = sum(int(frame["text"].str.len_bytes().cast(int).sum()) for frame in counts.batches())
    what = f"Learning from {byte_size(text)} of distinct words"
    budget.require(held + text * _PER_BYTE, what)


def _compare(old: TokenizerSpec, new: TokenizerSpec, parts: Parts, sample: Sample) -> Verified:
    """The check of the words leaves out the pipeline, which this one runs on real text."""

    def check(change: Change) -> None:
        if not parts.spell(change.after, change.before):
            raise _failure(f"{quote(change.text)} would not be its old tokens, joined")

    return compare(old, new, sample.passages, whole=sample.is_whole, check=check)[0]


def _failure(problem: str) -> VocabframeError:
    return VocabframeError(
        f"Verification failed: {problem}. Nothing was written. This tokenizer's pipeline does "
        "something that `grow` cannot follow."
    )
