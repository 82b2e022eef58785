"""`Vocabulary` and its files: JSON, Parquet and the readable table. Nothing here counts."""

from vocabframe.result.result import Vocabulary, make_vocabulary

__all__ = ["Vocabulary", "make_vocabulary"]
