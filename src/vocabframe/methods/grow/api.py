"""`grow`: count words, learn merges, rewrite, verify."""

from vocabframe.checkpoint.configs import check_room
from vocabframe.counts.counts import Counts
from vocabframe.engine.chunks import longest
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
from vocabframe.methods.resizing import Resizing
from vocabframe.settings import given
from vocabframe.settings.jobs import takes
from vocabframe.settings.resizing import GrowJob
from vocabframe.show.progress import stage
from vocabframe.show.text import byte_size, plural, quote
from vocabframe.subword.comparing import Change
from vocabframe.subword.encoder import ENCODING

# Bytes of memory, as measured: to count and write, for each entry, and for each byte of words.
_FIXED, _PER_ENTRY, _PER_BYTE = 160 * 10**6, 4_500, 24
_PER_PART, _PER_CHARACTER = 120, 24  # of the new tokens


@takes(GrowJob)
def grow(job: GrowJob) -> Grown:
    """Add `add` tokens to a BPE tokenizer by continuing its training. `save` writes the result.

    `tokenizer` is a name on the hub, a folder or a tokenizer.json. Up to `verify_size` of the
    corpus, and all of `held_out`, is encoded with the old and the new tokenizer and compared.
    """
    add, scripts = job.add, sorted(set(job.script))
    holds = holds_script(scripts) if scripts else None
    work = Resizing(job, _PER_ENTRY, _FIXED, check=check_growable)
    original, spec = work.original, work.spec
    check_room(spec, add)
    counts = work.count(WordTally(spec))
    _check_memory(work, counts)
    words = counts.frame
    before = encode_words(spec, words["text"])
    stage("learning")
    tokens = learn(spec, before, words[counts.inside.ranked_by].to_numpy(), add, holds)
    spelled, joined = sum(len(t.text) for t in tokens), sum(len(t.parts) for t in tokens)
    needed = work.held + spelled * _PER_CHARACTER + joined * _PER_PART
    work.budget.require(needed, f"Writing new tokens of {plural(spelled, 'character')} in all")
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

    def check(change: Change) -> None:  # the words left out the pipeline, and real text does not
        if not parts.spell(change.after, change.before):
            raise _failure(f"{quote(change.text)} would not be its old tokens, joined")

    verification, _ = work.verify(grown, check)
    used, was = (uses(each, words["count"], len(grown.id_to_token)) for each in (after, before))
    config = given({"add": add, "script": scripts or None})
    vocabulary = as_vocabulary(original, grown, tokens, counts, config, used, int(was.sum()))
    rows = model_rows(original, tokens)
    return work.finish(Grown, vocabulary, grown, rows, verification=verification)


def _check_memory(work: Resizing, counts: Counts) -> None:
    text = sum(int(frame["text"].str.len_bytes().cast(int).sum()) for frame in counts.batches())
    word = max(map(longest, counts.batches()), default=0)
    needed = work.held + max(text * _PER_BYTE, word * ENCODING)
    work.budget.require(needed, f"Learning from {byte_size(text)} of distinct words")


def _failure(problem: str) -> VocabframeError:
    return VocabframeError(
        f"Verification failed: {problem}. Nothing was written. This tokenizer's pipeline does "
        "something that `grow` cannot follow."
    )
