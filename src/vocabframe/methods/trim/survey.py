"""What selection and verification need of a corpus's text, gathered while it is counted."""

from vocabframe.corpus import Batch
from vocabframe.engine.budget import Budget
from vocabframe.engine.chunks import count_runs
from vocabframe.methods.trim.dependencies import can_bypass_dead_ends, dead_end_pieces
from vocabframe.subword.pieces import divided
from vocabframe.subword.sampling import Sample
from vocabframe.subword.spec import TokenizerSpec
from vocabframe.subword.tally import in_slices


class Survey:
    def __init__(self, spec: TokenizerSpec, size: int, budget: Budget) -> None:
        self.spec, self.sample = spec, Sample(spec, size, budget)
        self.dead_ends: set[int] = set()
        self._has_dead_ends = can_bypass_dead_ends(spec)

    @property
    def needs_text(self) -> bool:
        return bool(self.sample.size) or self._has_dead_ends

    def see(self, batch: Batch) -> None:
        self.sample.see(batch)
        if not self._has_dead_ends:
            return
        spec = self.spec
        chunks = count_runs(batch, spec.chunking)
        for part in in_slices(divided(spec, chunks) if spec.cut else chunks):
            texts = part["text"].to_list()
            for text, ids in zip(texts, spec.encode_all(texts), strict=True):
                if spec.unk_id in ids:
                    self.dead_ends.update(spec.token_to_id[p] for p in dead_end_pieces(spec, text))
