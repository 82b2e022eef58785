"""WordPiece needs no steps between letters and words, so only the most used merges stay."""

from collections.abc import Collection

import polars as pl

from vocabframe.learners.letters import Entry, Spelling

_SPARE = 1.25  # it chooses among this many times the merges that it has room for


def learn_wordpiece(
    words: pl.DataFrame, spelling: Spelling, alphabet: list[int], room: int, kept: Collection[str]
) -> dict[str, Entry]:
    """Words (text, count) to at most `room` entries beside the letters and those `kept`."""
    (entries, _), uses = spelling.merge(words, alphabet, int(room * _SPARE), kept)
    ranked = sorted((text for text in entries if text not in kept), key=lambda text: -uses[text])
    spare = set(ranked[room:])
    return {text: entry for text, entry in entries.items() if text not in spare}
