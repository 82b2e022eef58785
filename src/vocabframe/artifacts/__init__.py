"""Results as values and as files: JSON, Parquet, the readable table and exports."""

from vocabframe.artifacts.counting import count_corpus
from vocabframe.artifacts.counts import Counts, load_counts
from vocabframe.artifacts.loading import load
from vocabframe.artifacts.result import Vocabulary, make_vocabulary

__all__ = ["Counts", "Vocabulary", "count_corpus", "load", "load_counts", "make_vocabulary"]
