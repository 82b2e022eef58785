"""Sources to a manifest and documents: decoded, and otherwise raw."""

from vocabframe.corpus.batches import Batch
from vocabframe.corpus.reader import Corpus, CorpusSource, Rows, as_recorded, open_corpus

__all__ = ["Batch", "Corpus", "CorpusSource", "Rows", "as_recorded", "open_corpus"]
