"""The documents in rows of cells, as a CSV file and a workbook give them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import polars as pl

from vocabframe.corpus.batches import Piece
from vocabframe.corpus.formats.columns import read_table
from vocabframe.corpus.formats.fields import check_distinct, settle
from vocabframe.corpus.formats.layout import Layout, number_columns
from vocabframe.corpus.formats.records import Records
from vocabframe.corpus.open.streams import CutOffError
from vocabframe.corpus.reading import Reading
from vocabframe.errors import Flag
from vocabframe.show.text import plural

Cells = tuple[int, Sequence[str]]  # with their line; bad bytes are lone surrogates
_CHUNK = 2**12  # the most rows that are made into one table


def read_rows(layout: Layout, rows: Iterable[Cells], reading: Reading) -> Iterator[Piece]:
    """`rows` are those from `layout.start` on."""
    places = _settle_columns(layout, reading)
    needed = [places[n] for n in (*reading.fields, *reading.beside) if n in places]
    width, last, records = len(layout.names), max(needed), Records(reading, has_columns=False)
    size = 0
    chunk: list[Cells] = []
    try:
        for line, cells in islice(rows, reading.config.label_rows, None):
            if not (length := len("".join(cells).strip())):
                continue
            is_bad = len(cells) <= last or (len(cells) > width and "".join(cells[width:]).strip())
            if is_bad or size > reading.block or len(chunk) == _CHUNK:
                yield from _read_chunk(chunk, places, records)
                chunk, size = [], 0
            if is_bad:
                records.row += 1
                reading.reject(
                    line,
                    f"the row has {plural(len(cells), 'cell')} and the table {width}",
                    "Quote cells that hold a delimiter or a line break, check "
                    f"{Flag('delimiter')}, {Flag('header')} and {Flag('quoting')}",
                )
            else:
                chunk.append((line, cells))
                size += length
    except CutOffError:  # the rows before the cut are whole
        yield from _read_chunk(chunk, places, records)
        raise
    yield from _read_chunk(chunk[:-1], places, records)
    if chunk and reading.count_field in places and _is_total(chunk[-1][1], reading):
        reading.reject(chunk[-1][0], "this row is the total of those above", "Take it out")
    else:
        yield from _read_chunk(chunk[-1:], places, records)
    reading.record.lines.sort()


def _is_total(cells: Sequence[str], reading: Reading) -> bool:
    values, record = {cell.strip().lower() for cell in cells}, reading.record
    is_sum = record.texts > 1 and str(record.documents // len(reading.fields)) in values
    return is_sum and bool(values & {"total", "grand total", "sum"}) and not reading.recorded


def _settle_columns(layout: Layout, reading: Reading) -> dict[str, int]:
    """The place of each column that is read. To guess the text, numbers are ruled out."""
    numbers = {} if reading.asked or len(layout.names) == 1 else number_columns(layout.rows)
    named = {n: at for at, n in reversed(list(enumerate(layout.names))) if n.strip()}
    settle(reading, {n: named[n] not in numbers for n in layout.names if n in named})
    wanted = [*reading.fields, *reading.beside, *reading.carried_among(layout.names)]
    reading.untyped = tuple(name for name in reading.carried_among(named) if name in named)
    check_distinct(reading, layout.names, filter(str.strip, wanted))
    return {name: at for name, at in sorted(named.items(), key=lambda p: p[1]) if name in wanted}


def _read_chunk(chunk: list[Cells], places: dict[str, int], records: Records) -> Iterator[Piece]:
    reading = records.reading
    columns = {
        name: [cells[at] or None if at < len(cells) else None for _, cells in chunk]
        for name, at in places.items()
    }
    try:
        table = pl.DataFrame(columns, dict.fromkeys(places, pl.String)).to_arrow()
    except UnicodeError:
        for line, cells in chunk:
            mended = _mended(line, cells, places, reading)
            records.row += mended is None
            yield from _read_chunk([(line, mended)], places, records) if mended else ()
        return
    if chunk:
        yield from read_table(table, [line for line, _ in chunk], records)


def _mended(
    line: int, cells: Sequence[str], places: dict[str, int], reading: Reading
) -> list[str] | None:
    """The row with valid text in the columns that are read, or None if it is skipped."""
    mended = list(cells)
    for at in (at for at in places.values() if at < len(cells)):
        if (valid := reading.checked(cells[at].encode(errors="surrogateescape"), line)) is None:
            return None
        mended[at] = valid.decode()
    return mended
