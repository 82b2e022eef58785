"""`grow`: count words, learn merges, rewrite, verify."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Unpack

from vocabframe.artifacts.result import saved
from vocabframe.checkpoint.configs import check_room
from vocabframe.checkpoint.original import Original
from vocabframe.corpus import CorpusSource
from vocabframe.counts.counting import count_sources
from vocabframe.counts.counts import Counts
from vocabframe.engine.budget import Budget
from vocabframe.errors import ConfigError, VocabframeError, notify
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
from vocabframe.settings import CorpusOptions, RunConfig, StrPath, given
from vocabframe.settings import checks as valid
from vocabframe.show.progress import stage
from vocabframe.show.text import byte_size, plural, quote
from vocabframe.subword.comparing import Change, Changes, Verified, measure, open_held_out
from vocabframe.subword.sampling import Sample
from vocabframe.subword.spec import TokenizerSpec

# Bytes of memory, as measured: to count and write, for each entry, and for each byte of words.
_FIXED, _PER_ENTRY, _PER_BYTE = 160 * 10**6, 4_500, 24


def grow(
    tokenizer: StrPath,
    source: CorpusSource | None = None,
    *,
    add: int,
    script: str | Iterable[str] | None = None,
    revision: str | None = None,
    model: bool = True,
    pad_to_multiple: int | None = None,
    held_out: CorpusSource | None = None,
    verify_size: int | str | None = "1MB",
    weights: str | Sequence[float | str] | None = None,
    balance: float | None = None,
    out: StrPath | None = None,
    force: bool = False,
    **options: Unpack[CorpusOptions],
) -> Grown:
    """Add `add` tokens to a BPE tokenizer by continuing its training. `save` writes the result.

    `tokenizer` is a name on the hub, a folder or a tokenizer.json. Up to `verify_size` of the
    corpus, and all of `held_out`, is encoded with the old and the new tokenizer and compared.
    """
    valid.check_known(options, CorpusOptions.__annotations__)
    valid.check_whole("add", add, 1)
    size = 0 if verify_size is None else valid.check_size("verify_size", verify_size)
    scripts = _names(script)
    holds = holds_script(scripts) if scripts else None
    # All that can be refused without the corpus is refused before it is counted.
    original = Original.open(tokenizer, revision, model, pad_to_multiple, check_growable)
    spec, unseen = original.spec, open_held_out(held_out, options)
    check_room(spec, add)
    output = original.output(out, force, (), has_counts=True)
    output.check(unseen.sources if unseen else ())

    budget, held = Budget.of(RunConfig.pick(options)), _FIXED + _PER_ENTRY * len(spec.id_to_token)
    budget.require(held, f"A tokenizer of {len(spec.id_to_token):,} entries")
    sample, mix = Sample(spec, size, budget), {"weights": weights, "balance": balance}
    watch = sample.see if size else None
    counts = count_sources(source, WordTally(spec), {**options, **mix}, output, watch)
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


def _names(script: str | Iterable[str] | None) -> list[str]:
    listed = isinstance(script, Iterable) and not isinstance(script, str)
    names = list(script or ()) if listed or script is None else [script]
    if not all(isinstance(name, str) for name in names):
        raise ConfigError(f"script is {script!r}. Give a name such as Thai, or a list of names.")
    return sorted(set(map(str, names)))


def _check_memory(counts: Counts, budget: Budget, held: int) -> None:
    text = sum(int(frame["text"].str.len_bytes().cast(int).sum()) for frame in counts.batches())
    what = f"Learning from {byte_size(text)} of distinct words"
    budget.require(held + text * _PER_BYTE, what)


def _compare(old: TokenizerSpec, new: TokenizerSpec, parts: Parts, sample: Sample) -> Verified:
    """The check of the words leaves out the pipeline, which this one runs on real text."""
    changes = Changes(old, new)

    def joined() -> Iterator[Change]:
        for change in changes.changed(sample.passages):
            if not parts.spell(change.after, change.before):
                raise _failure(f"{quote(change.text)} would not be its old tokens, joined")
            yield change

    return changes.comparison(sample.passages, joined(), sample.is_whole)


def _failure(problem: str) -> VocabframeError:
    return VocabframeError(
        f"Verification failed: {problem}. Nothing was written. This tokenizer's pipeline does "
        "something that `grow` cannot follow."
    )
