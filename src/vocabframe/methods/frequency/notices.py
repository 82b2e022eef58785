"""What a user must know once a corpus is counted, or a vocabulary is built."""

import re
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from vocabframe import scan
from vocabframe.counts.counts import Counts
from vocabframe.errors import ConfigError, Flag, notify
from vocabframe.methods.frequency.choosing import without_room
from vocabframe.result import Vocabulary
from vocabframe.scan import NGRAM
from vocabframe.settings import REQUIRED_RESERVED, ScanConfig
from vocabframe.settings.counted import CountKind
from vocabframe.settings.jobs import Job
from vocabframe.settings.scanning import NO_LIMIT
from vocabframe.show.text import plural, quote, some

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
    counted = counts.internal.counted
    if counted.kind is CountKind.SCANNED and counted.scanning.scanner != "chars":
        _warn_of_cut_reserved(header["config"]["reserved"], counts, counted.scanning)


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


def _warn_of_cut_reserved(reserved: list[str], counts: Counts, config: ScanConfig) -> None:
    """Counts cannot show that pieces stood together, only that they may have."""
    strings = pl.DataFrame({"text": reserved}).with_row_index("document")
    if config.scanner == "unicode":  # counts are merged without ICU, which cuts markers alike
        config = replace(config, scanner="default")
    pieces = scan.scan(strings, config).select("document", "text", "kind")
    wanted = pieces["text"].implode()
    found = pl.concat(frame.filter(_text.is_in(wanted)) for frame in _commonest(counts))
    times = dict(found.select("text", "count").iter_rows())
    cut = []
    for (number,), own in pieces.group_by("document", maintain_order=True):
        text, seen = reserved[number], [times.get(piece, 0) for piece in own["text"]]
        if "".join(own["text"]).lower() == text.lower() and len(own) == 1:
            continue
        # "pad" and angle brackets are common apart. In <pad> the word is as common as they are.
        # Where brackets are not counted, only a common "unk" says anything.
        is_likely = text not in REQUIRED_RESERVED or (
            max(seen) <= 4 * min(seen)
            if len(seen) == 3
            else text == "<unk>" and 1000 * sum(seen) >= counts.total_tokens
        )
        cut += [text] if all(seen) and is_likely else []
    if cut:
        spelled = [text.lower() for text in cut] if config.lowercase else cut
        kept = "|".join(map(re.escape, spelled))
        notify(
            "markers",
            f"the scanner cuts apart the reserved {some([quote(text) for text in cut])}, whose "
            f"pieces occur; to keep such strings whole, pass {Flag('scanner', 'whitespace')} or a "
            f"{Flag('pattern')} such as "
            f"'{kept}|\\w+|\\S'{', and reserve them in lower case' if spelled != cut else ''}",
        )


def _commonest(counts: Counts, types: int = 2**21) -> Iterator[pl.DataFrame]:
    """Rarer types are not worth reading back from disk for a notice."""
    for frame in counts.batches():
        yield frame.head(types)
        if (types := types - len(frame)) <= 0:
            return
