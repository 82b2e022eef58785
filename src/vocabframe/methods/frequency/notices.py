"""What a user may want to know once a vocabulary is built."""

import re
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from vocabframe import scan
from vocabframe.counts.counts import Counts
from vocabframe.errors import Flag, notify
from vocabframe.methods.frequency.choosing import without_room
from vocabframe.result import Vocabulary
from vocabframe.settings import REQUIRED_RESERVED, ScanConfig
from vocabframe.settings.counted import CountKind
from vocabframe.settings.scanning import NO_LIMIT
from vocabframe.show.text import plural, quote, some
from vocabframe.text.icu import UNSPACED

_text, _count = pl.col("text"), pl.col("count")


def warn_of_entries(
    vocabulary: Vocabulary, counts: Counts, parent: Vocabulary | None, is_default_size: bool
) -> None:
    header, seen = vocabulary.header, vocabulary.frame.filter("reserved", _count > 0)
    for text, times in seen.select("text", "count").iter_rows():
        notify(
            "markers",
            f"the reserved string {quote(text)} occurs {plural(times, 'time')} as a token; "
            "its count is on the reserved entry",
        )
    if parent is not None and (limit := parent.header["max_size"]) != header["max_size"]:
        now, was = (NO_LIMIT if n is None else f"{n:,}" for n in (header["max_size"], limit))
        notify(
            "size_limit",
            f"the size limit is {now}, and that of the vocabulary to extend was {was}; pass "
            f"{Flag('max_size', NO_LIMIT if limit is None else limit)} to keep it",
        )
    if is_default_size and (cut := without_room(vocabulary, counts)[0]):
        notify(
            "size_limit",
            f"the default limit of {header['max_size']:,} entries left out {plural(cut, 'type')}; "
            f"to keep all, pass {Flag('max_size', NO_LIMIT)}",
        )
    if parent is not None and len(parent) == header["max_size"] and header["excluded_types"]:
        notify(
            "size_limit",
            f"the vocabulary to extend is full, so nothing was added; raise {Flag('max_size')}",
        )
    if counts.internal.counted.kind is CountKind.SCANNED:
        config = counts.internal.counted.scanning
        if config.scanner != "chars":
            _warn_of_cut_reserved(header["config"]["reserved"], counts, config)
        if config.scanner == "default" and config.pattern is None:
            _warn_of_unspaced(vocabulary.frame)


def _warn_of_unspaced(entries: pl.DataFrame) -> None:
    size = _count.cast(pl.Float64) * _text.str.len_bytes()
    words = entries.filter(pl.col("kind") == "word")
    if words.select(size.filter(_text.str.contains(UNSPACED)).sum() * 2 > size.sum()).item():
        notify(
            "unspaced",
            "most of this text is in scripts without spaces, which the default scanner cuts into "
            f"characters or long runs; {Flag('scanner', 'unicode')} finds their words",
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
