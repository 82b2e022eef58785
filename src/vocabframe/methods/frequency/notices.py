"""What a user must know once a corpus is counted, or a vocabulary is built."""

import polars as pl

from vocabframe.counts.counts import Counts
from vocabframe.errors import ConfigError, Flag, notify
from vocabframe.methods.frequency.choosing import without_room
from vocabframe.result import Vocabulary
from vocabframe.scan import NGRAM
from vocabframe.settings.jobs import Job
from vocabframe.settings.scanning import NO_LIMIT
from vocabframe.show.text import plural, quote

_text, _count = pl.col("text"), pl.col("count")
_CLAUSES = r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"


def warn_of_entries(
    vocabulary: Vocabulary, counts: Counts, parent: Vocabulary | None, is_sized: bool
) -> None:
    header, seen = vocabulary.header, vocabulary.frame.filter("reserved", _count > 0)
    for text, times in seen.select("text", "count").iter_rows():
        notify(
            "markers",
            f"the reserved string {quote(text)} occurs {plural(times, 'time')} as a token; "
            "its count is on the reserved entry",
        )
    is_full = parent is not None and len(parent) == header["max_size"]
    if (is_full or not is_sized) and (cut := without_room(vocabulary, counts)[0]):
        whose = "" if is_sized else "default " if parent is None else "inherited "
        notify(
            "size_limit",
            f"the {whose}limit of {header['max_size']:,} entries left out {plural(cut, 'type')}; "
            f"to keep all, pass {Flag('max_size', NO_LIMIT)}",
        )


def refuse_clauses(counts: Counts, job: Job) -> None:
    """Stop if most of the text is in scripts that the default scanner does not cut into words."""
    if job.given.keys() & {"scanner", "pattern"} or "scanner" not in counts.settings:
        return
    size = (_count.cast(pl.Float64) * _text.str.len_chars()).sum()
    is_word = pl.col("kind") == ("word" if 1 in counts.internal.counted.scanning.lengths else NGRAM)
    is_clause = _text.is_between(pl.lit("\u0e00"), pl.lit("\u1800"))  # spares most types the regex
    found = (frame.filter(is_clause).filter(is_word) for frame in counts.batches())
    clauses = sum(each.filter(_text.str.contains(_CLAUSES)).select(size).item() for each in found)
    if clauses and 2 * clauses > sum(
        f.filter(is_word).select(size).item() for f in counts.batches()
    ):
        raise ConfigError(
            "Most of this text is Thai, Lao, Khmer or Burmese, in which the default scanner takes "
            f"a whole clause for a word. Pass {Flag('scanner', 'unicode')} to find the words, or "
            f"{Flag('scanner', 'default')} to keep the clauses."
        )
