"""Results as values and as files: JSON, Parquet and the readable table. Nothing here counts."""

from vocabframe.artifacts.counts import Counts, load_counts
from vocabframe.artifacts.result import Vocabulary, make_vocabulary

__all__ = ["Counts", "Vocabulary", "load_counts", "make_vocabulary"]
