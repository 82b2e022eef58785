"""Runs counting over a corpus: threads, spilling, resuming and Ray."""

from vocabframe.engine.tally import Tally

__all__ = ["Tally"]
