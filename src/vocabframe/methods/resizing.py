"""The steps that the methods share which change an existing tokenizer and its model.

work = Resizing(job, ...)       opens the original, and refuses what it can without the corpus
counts = work.count(tally)      keeps a sample of the text
new = ...                       the method's own part
work.verify(new)                compares the two on that sample
work.finish(...)                measures the held-out text and the savings, and saves
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from vocabframe.corpus import Batch, open_corpus
from vocabframe.counts.counting import count_corpus
from vocabframe.counts.counts import Counts
from vocabframe.engine import Tally
from vocabframe.engine.budget import Budget
from vocabframe.engine.threads import Watch
from vocabframe.errors import Flag, notify
from vocabframe.model.original import Original
from vocabframe.model.tensors import Row
from vocabframe.model.weights import Savings
from vocabframe.result import Vocabulary
from vocabframe.result.result import saved
from vocabframe.settings.resizing import ResizingJob
from vocabframe.storage.outputs import files_named
from vocabframe.tokenizer.comparing import Change, HeldOut, Sample, Verified, compare, measure
from vocabframe.tokenizer.spec import TokenizerSpec


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Resized(Vocabulary):
    """A vocabulary whose `save` writes the tokenizer and the model too."""

    verification: Verified | None  # None if no text was checked
    savings: Savings | None  # None without a model
    held_out: HeldOut | None = None


R = TypeVar("R", bound=Resized)


class Resizing:
    def __init__(
        self, job: ResizingJob, per_entry: int, fixed: int, has_counts: bool, *files: str
    ) -> None:
        """The method holds `fixed` bytes of memory, and `per_entry` for each of the original's.

        `files` are written beside the usual ones.
        """
        self.job, self.budget = job, Budget.of(job)
        self.original = Original(job, job.model, job.pad_to_multiple)
        self.spec = self.original.spec
        if job.pad_to_multiple and not self.original.rows:
            notify("unused_option", f"{Flag('pad_to_multiple')} needs a model or its config.json")
        # It is read with the corpus's options, but not from its manifest.
        self._unseen = None if job.held_out is None else open_corpus(job.held_out, job)
        self.output = self.original.output(files, has_counts)
        unseen = self._unseen.sources if self._unseen else ()
        self.output.check([*files_named(*job.files), *unseen])
        size = len(self.spec.id_to_token)
        self.held = fixed + per_entry * size
        self.budget.require(self.held, f"A tokenizer of {size:,} entries")
        self._sample = Sample(self.spec, job.verify_size or 0, self.budget)
        self.watches: list[Watch] = [self._sample.see] if job.verify_size else []

    def count(self, tally: Tally) -> Counts:
        see = self._see if self.watches else None
        return count_corpus(self.job.source, tally, self.job, self.output, see)

    def read(self) -> None:
        """In place of `count`, for a corpus whose counts are not needed."""
        corpus = open_corpus(self.job.source, self.job, self.job.manifest)
        self.output.check(corpus.sources)
        for batch in corpus.batches(self.spec.cut):
            self._see(batch)
        corpus.manifest()  # tells of anything left out

    def _see(self, batch: Batch) -> None:
        for watch in self.watches:
            watch(batch)

    def verify(
        self, new: TokenizerSpec, check: Callable[[Change], None] | None = None
    ) -> tuple[Verified | None, str | None]:
        """The figures for the sample, and the first difference. `check` may refuse any change."""
        sample = self._sample
        if not sample.size or not self.job.has_corpus:
            return None, None
        return compare(self.spec, new, sample.passages, whole=sample.is_whole, check=check)

    def finish(
        self, kind: type[R], made: Vocabulary, new: TokenizerSpec, rows: Sequence[Row], **own: Any
    ) -> R:
        """`rows` are those of the new model, and `own` the result's other fields."""
        unseen, budget = self._unseen, self.budget
        cost = measure(self.spec, new, unseen, made.counts, budget) if unseen else None
        result = kind(**vars(made), savings=self.original.savings(rows), held_out=cost, **own)
        return saved(result, self.output)


def lacking_characters(spec: TokenizerSpec) -> list[str]:
    """Those within longer pieces that have no entry. A piece that ends before one makes an unk."""
    markers = {*spec.added_ids, *spec.byte_ids, spec.unk_id}
    texts, prefix = (t for id, t in spec.id_to_token.items() if id not in markers), spec.prefix
    inner = set("".join(t.removeprefix(prefix) if t.startswith(prefix) else t[1:] for t in texts))
    return sorted(c for c in inner if prefix + c not in spec.token_to_id)
