"""`grow`: add terms, count words, learn more tokens, rewrite, verify."""

from itertools import islice

from vocabframe.counts.counts import Counts
from vocabframe.engine.chunks import longest
from vocabframe.errors import Flag, notify
from vocabframe.learners.sampling import text_size
from vocabframe.learners.unigram import unigram_memory
from vocabframe.methods.grow.growth import Growth
from vocabframe.methods.grow.learning import NewToken, holds_script, learn
from vocabframe.methods.grow.pieces import LEARN_FROM, learn_pieces
from vocabframe.methods.grow.terms import check_terms, read_terms, ways, with_terms
from vocabframe.methods.grow.words import NO_WORDS, check_growable, encode_words, word_tally
from vocabframe.methods.resizing import Resized, Resizing
from vocabframe.model.configs import check_room
from vocabframe.native.encode import Rows
from vocabframe.result import make_vocabulary
from vocabframe.settings.jobs import takes
from vocabframe.settings.resizing import GrowJob
from vocabframe.show.progress import stage
from vocabframe.show.text import byte_size, plural
from vocabframe.tokenizer.encoder import ENCODING
from vocabframe.tokenizer.spec import TokenizerSpec

_ORDERING = "the original tokenizer's IDs, then the new tokens in the order in which they came in"
# Bytes of memory, as measured: to count and write, for each entry, and for each byte of words.
_FIXED, _PER_ENTRY, _PER_BYTE = 160 * 10**6, 4_500, 24
_PER_PART, _PER_CHARACTER = 120, 24  # of the new tokens


@takes(GrowJob)
def grow(job: GrowJob) -> Resized:
    """Give a tokenizer terms and markers, and `add` tokens from a corpus. `save` writes the result.

    `tokenizer` is a name on the hub, a folder or a tokenizer.json. Up to `verify_size` of the
    corpus, and all of `held_out`, is encoded with the old and the new tokenizer and compared.
    """
    add, terms, markers = job.add or 0, read_terms(job), list(job.add_special)
    work = Resizing(job, _PER_ENTRY, _FIXED, bool(add))
    original, spec = work.original, work.spec
    check_growable(spec, learns=bool(add))
    base, named = with_terms(spec, terms, markers)
    check_room(spec, len(named) + add)
    check_terms(spec, base, terms)  # before the corpus is read

    counts, before, learned = _learn(work, job, base, terms) if add else (None, NO_WORDS, [])
    if job.has_corpus and not add:
        work.read()
    growth = Growth(spec, base, named, learned)
    check_terms(spec, growth.spec, terms)
    used, figures = growth.check_words(counts, before)
    verification, _ = work.verify(growth.spec, growth.check_text)

    scripts = sorted(set(job.script))
    asked = {"add": add, "script": scripts, "add_token": terms, "add_special": markers}
    asked["min_count"] = job.min_count if add and job.min_count > 1 else 0
    config = original.settings | {name: value for name, value in asked.items() if value}
    rows = growth.rows(original.rows)
    vocabulary = make_vocabulary(
        "grow",
        growth.entries().with_columns(count=used),
        config={**(counts.settings if counts else {}), **config},
        ordering=_ORDERING,
        max_size=len(base.id_to_token) + add,
        counts=counts,
        # The counts are of words, and every one is spelled.
        header={"excluded_types": 0, "excluded_tokens": 0, **figures},
        files=growth.with_settings(original.files(growth.spec, rows)),
        inputs=original.inputs,
    )
    return work.finish(Resized, vocabulary, growth.spec, rows, verification=verification)


def _learn(
    work: Resizing, job: GrowJob, base: TokenizerSpec, terms: list[str]
) -> tuple[Counts, Rows, list[NewToken]]:
    """The corpus's words, their IDs so far, and the tokens that are learned from them."""
    add, admits, is_bpe = job.add or 0, holds_script(base, job.script), base.model_type == "BPE"
    counts = work.count(word_tally(base))
    text, word = text_size(counts), max(map(longest, counts.batches()), default=0)
    needed = work.held + max(text * _PER_BYTE, word * ENCODING)
    needed += 0 if is_bpe else unigram_memory(min(text, LEARN_FROM))
    work.budget.require(needed, f"Learning from {byte_size(text)} of distinct words")

    stage("learning")
    words = encode_words(base, counts.frame["text"])
    if is_bpe:
        tokens = list(islice(learn(base, counts, words, job.min_count, admits), add))
    else:
        ids = {id for term in terms for way in ways(base, term) for id in way} - base.added_ids
        whole = [base.id_to_token[id] for id in sorted(ids)]
        tokens = learn_pieces(base, counts, add, job.min_count, admits, whole)
    spelled, joined = sum(len(t.text) for t in tokens), sum(len(t.parts) for t in tokens)
    needed = work.held + spelled * _PER_CHARACTER + joined * _PER_PART
    work.budget.require(needed, f"Writing new tokens of {plural(spelled, 'character')} in all")
    if len(tokens) < add:
        within = f" in {' or '.join(job.script)}" if job.script else ""
        within += f" under {Flag('min_count', job.min_count)}" if job.min_count > 1 else ""
        supplied = plural(len(tokens), "new token")
        notify("small_corpus", f"the corpus supplies only {supplied}{within}, not {add:,}")
    return counts, words, tokens
