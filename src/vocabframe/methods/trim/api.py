"""`trim`: count, select, rewrite, verify."""

from collections.abc import Mapping

import polars as pl

from vocabframe.artifacts.result import saved
from vocabframe.checkpoint.chat import chat_prompts, input_prompts
from vocabframe.checkpoint.original import Original
from vocabframe.corpus import open_corpus
from vocabframe.counts.counting import count_corpus
from vocabframe.counts.counts import Counts, load_counts
from vocabframe.engine.budget import Budget
from vocabframe.errors import ConfigError, Flag, VocabframeError, notify
from vocabframe.methods.trim.dependencies import merge_parts
from vocabframe.methods.trim.explaining import DECISIONS
from vocabframe.methods.trim.result import Trimmed, assemble
from vocabframe.methods.trim.rewrite import renumbering, rewrite_tokenizer
from vocabframe.methods.trim.selection import Selection, SelectionConfig, select_tokens
from vocabframe.methods.trim.survey import Survey
from vocabframe.settings import RunConfig
from vocabframe.settings.jobs import takes
from vocabframe.settings.resizing import TrimJob
from vocabframe.show.text import plural, quote, some
from vocabframe.storage.outputs import files_named
from vocabframe.subword.comparing import Verified, compare, measure, open_held_out
from vocabframe.subword.spec import TokenizerSpec
from vocabframe.subword.tally import TokenTally, counts_by_id

_PER_ENTRY = 2_600  # bytes of memory for each of the original's, as measured


@takes(TrimJob)
def trim(job: TrimJob) -> Trimmed:
    """Keep the tokens that a corpus and the requests need. `save` writes the result.

    `tokenizer` is a name on the hub, a folder or a tokenizer.json. Up to `verify_size` of the
    corpus is encoded with the old and the new tokenizer and compared; None leaves that out.
    All of `held_out` is compared too, to tell what the trim costs on other text.
    """
    config = SelectionConfig.pick(job.given | {"max_vocab_size": job.max_size})
    counts, size = job.counts, job.verify_size or 0
    # All that can be refused without the corpus is refused before it is counted.
    original = Original.open(job.tokenizer, job.revision, job.model, job.pad_to_multiple)
    spec, unseen = original.spec, open_held_out(job.held_out, job.given)
    if not isinstance(counts, Counts | None):
        counts = load_counts(counts)
    by_id = counts_by_id(spec, counts)
    selection = select_tokens(spec, None, config)
    has_corpus = job.source is not None or job.given.get("manifest") is not None
    output = original.output(job.out, job.force, [DECISIONS], has_corpus or counts is not None)
    output.check(files_named(*job.files))
    output.check([*(counts.inside.inputs if counts else ()), *(unseen.sources if unseen else ())])

    budget = Budget.of(RunConfig.pick(job.given))
    budget.require(
        _PER_ENTRY * len(spec.id_to_token), f"A tokenizer of {len(spec.id_to_token):,} entries"
    )
    survey = Survey(spec, size, budget) if has_corpus else None
    if survey and counts is None:
        watch = survey.see if survey.needs_text else None
        counts = count_corpus(job.source, TokenTally(spec, job.fast), job.given, output, watch)
        by_id = counts_by_id(spec, counts)
    elif survey:
        corpus = open_corpus(job.source, job.given)
        output.check(corpus.sources)
        for batch in corpus.batches(spec.cut):
            survey.see(batch)
        corpus.manifest()  # tells of anything left out
    if counts is not None:
        dead_ends = survey.dead_ends if survey else ()
        selection = select_tokens(spec, by_id, config, dead_ends=dead_ends)
    if not selection:
        raise ConfigError(
            "No token would be kept. Give a corpus, a ",
            Flag("preset"),
            " or a ",
            Flag("keep_text"),
            ".",
        )
    _tell_surprises(spec, selection, config, counts)
    _tell_lost_characters(spec, selection, by_id)

    trimmed = rewrite_tokenizer(spec, renumbering(selection.kept_ids))
    verification = _verify(spec, trimmed, config, survey if size else None)
    cost = measure(spec, trimmed, unseen, counts, budget) if unseen else None
    result = assemble(original, trimmed, selection, config, counts, verification, cost)
    return saved(result, output)


def _verify(
    spec: TokenizerSpec, trimmed: TokenizerSpec, config: SelectionConfig, survey: Survey | None
) -> Verified | None:
    """Compare the two tokenizers, and refuse a change that the settings rule out."""
    is_capped = config.max_vocab_size is not None
    if not is_capped:
        texts = [
            *config.keep_text,
            *input_prompts(spec.checkpoint),
            *(chat_prompts(spec.checkpoint) if config.chat_template else ()),
        ]
        asked = pl.DataFrame({"text": texts}, {"text": pl.String}).with_row_index("document")
        if change := compare(spec, trimmed, asked, whole=True)[1]:
            raise VocabframeError(
                f"Verification failed: a kept text would encode differently: {change}. Nothing "
                "was written. Keep the tokens that it needs with ",
                Flag("keep_token"),
                ".",
            )
    if survey is None:
        return None
    sample = survey.sample
    verification, change = compare(spec, trimmed, sample.passages, whole=sample.is_whole)
    if change and not (is_capped or config.limits_corpus):
        raise VocabframeError(
            f"Verification failed: {plural(verification.changed_documents, 'document')} would "
            f"encode differently, though no limit was set: {change}. Nothing was written. Count "
            "the corpus again, with ",
            Flag("fast", False),
            " and without ",
            Flag("counts"),
            ".",
        )
    return verification


def _tell_surprises(
    spec: TokenizerSpec, selection: Selection, config: SelectionConfig, counts: Counts | None
) -> None:
    if unknown := selection.unknown_tokens:
        notify(
            "unmet_request",
            f"the tokenizer lacks {plural(len(unknown), 'requested token')}: "
            f"{some([quote(token) for token in unknown])}. Spell a token as the tokenizer does, "
            "or use ",
            Flag("keep_text"),
        )
    if dropped := [quote(spec.id_to_token[old]) for old in selection.dropped_requested]:
        notify(
            "unmet_request",
            Flag("max_size"),
            f" took {plural(len(dropped), 'requested token')}: {some(dropped)}",
        )
    used = set().union(*selection.provenance.values(), *selection.dropped_requested.values())
    for pattern in config.keep_pattern:
        if f"pattern:{pattern}" not in used:
            notify("unused_option", f"the pattern {pattern} matches the decoded text of no token")
    if counts is None and config.limits_corpus:
        notify(
            "unused_option",
            Flag("min_count"),
            ", ",
            Flag("top_k"),
            " and ",
            Flag("coverage"),
            " do nothing without a corpus",
        )
    if counts is not None and not counts.total_tokens:
        notify("empty", "the corpus has no tokens, so it keeps none")


def _tell_lost_characters(
    spec: TokenizerSpec, selection: Selection, counts: Mapping[int, int]
) -> None:
    """BPE with neither unk nor bytes passes over a character that it lacks, without a word."""
    if spec.model_type != "BPE" or spec.unk_id is not None or spec.byte_ids:
        return
    parts = merge_parts(spec, counts)
    lost = sorted(i for i in parts.keys() - selection.kept_ids if not parts[i])
    if lost:
        notify(
            "lost_text",
            f"this tokenizer has no unk, so {plural(len(lost), 'removed character')} of the "
            "corpus will vanish from its encodings: "
            f"{some([quote(spec.id_to_token[i]) for i in lost])}. ",
            Flag("preset", "single_characters"),
            " keeps them",
        )
