"""A fingerprint of the libraries' behaviour, which all who share a count must have in common."""

from importlib.metadata import version

import polars as pl

from vocabframe.config import identity


def behaviour() -> str:
    """Covers the Unicode tables, which come with these releases, and the partitioning hash."""
    releases = {name: version(name) for name in ("vocabframe", "polars", "tokenizers")}
    return identity({**releases, "hash": pl.Series(["", "type", "é" * 40]).hash(0).to_list()})
