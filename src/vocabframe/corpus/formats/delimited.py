"""CSV and TSV, as programs and spreadsheets write them."""

import re
from collections.abc import Iterable, Iterator

from vocabframe.corpus.batches import Piece
from vocabframe.corpus.formats.fields import USUAL_NAMES, settle
from vocabframe.corpus.formats.labels import label_of
from vocabframe.corpus.formats.layout import (
    ONE_COLUMN,
    TITLES,
    Layout,
    find_layout,
    holds,
    is_full,
    is_number,
)
from vocabframe.corpus.formats.rows import Lines, Rows
from vocabframe.corpus.manifest import TITLE
from vocabframe.corpus.reading import Reading
from vocabframe.errors import CorpusError, Flag, Place, notify, words_of
from vocabframe.show.text import plural, quote

_NO_HEADER = (
    f"If the table has no header, {Flag('header', 'none')} names its columns 1, 2 and so on"
)


def read_delimited(blocks: Iterable[bytes], reading: Reading, *, tabs: bool) -> Iterator[Piece]:
    lines = Lines(blocks, reading)
    layout = _read_header(lines, reading, tabs)
    if layout is None:
        return
    wanted = [layout.header.index(field) for field in reading.fields]
    beside = {name: layout.header.index(name) for name in reading.beside}
    labelled = bool(beside) or reading.carried is not None
    width, last = len(layout.header), max([*wanted, *beside.values()])
    number = -1
    for line, row in Rows(lines, layout, reading):
        if _is_empty(row):
            continue
        number += 1
        if len(row) <= last or (len(row) > width and not _is_empty(row[width:])):
            problem = f"the row has {plural(len(row), 'cell')} and the table {width}"
            advice = f"Quote cells that hold a delimiter or a line break, check {Flag('delimiter')}"
            reading.reject(line, problem, f"{advice}, {Flag('header')} and {Flag('quoting')}")
            continue
        label = None
        if labelled and any(row[index] for index in wanted):
            values = {name: row[index] for name, index in beside.items()}
            label = label_of(values, reading, line, number)
            if (
                label
                and label.times == [reading.record.documents // len(wanted)]
                and _is_total(row)
            ):
                reading.record.notice = "totals"
        for index in wanted:
            if not (cell := row[index]):
                reading.record.null_rows += 1
            elif (label or not labelled) and (valid := reading.checked(cell, line)) is not None:
                yield label.on(valid) if label else valid


def _is_total(cells: list[bytes]) -> bool:
    return any(cell.strip().lower() in (b"total", b"grand total", b"sum") for cell in cells)


def _is_empty(cells: list[bytes]) -> bool:
    for cell in cells:
        if cell and (32 < cell[0] < 127 or cell.decode(errors="replace").strip()):
            return False
    return True


def _read_header(lines: Lines, reading: Reading, tabs: bool) -> Layout | None:
    """Take the lines up to the first row of data, and settle the fields."""
    config, record, titles = reading.config, reading.record, 0
    stated = re.fullmatch(r'"?sep=([^"\r\n])"?\s*', "".join(_sample(lines)[:1]))
    if stated and config.header != 1:
        lines.take()
    while isinstance(config.header, int) and lines.line < config.header and lines.has_more():
        titles += bool(lines.take().strip())
    layout = None
    while lines.has_more():
        sample = _sample(lines)
        if layout := find_layout(sample, config, tabs, stated[1] if stated else ""):
            break
        for _ in sample:
            lines.take()
    if layout is None:
        if titles:
            raise CorpusError(
                f"{Place(record.path)} has no row on line {config.header}. Check {Flag('header')}."
            )
        return None
    line = lines.line
    for _ in range(layout.body):
        line, data = lines.line, lines.take()
    if layout.body and config.on_error == "fail":
        reading.checked(data, line)
    if titles or layout.titles:
        record.remark = TITLE.format(line)
    if config.header is None:
        _check_header(layout, reading, line)
    lone = config.header == "none" and layout.delimiter == ONE_COLUMN
    if lone and any(re.search("[,;\t|]", cell) for cell in layout.column(0)):
        record.notice = "one_column"
    try:
        settle(reading, _columns(layout, reading))
    except CorpusError as error:
        if config.header is None:
            lower = f". If it has a title, give the header's line to {Flag('header')}."
            raise CorpusError(f"{words_of(error)} {_NO_HEADER}{lower}") from None
        raise
    return layout


def _sample(lines: Lines) -> list[str]:
    return [line.decode(errors="surrogateescape") for line in lines.ahead()]


def _columns(layout: Layout, reading: Reading) -> dict[str, bool]:
    """Every cell is text; but to guess the field, columns of numbers and dates are ruled out."""
    asked = bool(reading.config.text_field) or len(layout.header) == 1
    columns: dict[str, bool] = {}
    for index, name in enumerate(layout.header):
        if name.strip():
            columns.setdefault(name, asked or not all(map(is_number, layout.column(index))))
    return columns


def _check_header(layout: Layout, reading: Reading, line: int) -> None:
    """Stop, or tell, where the row that was taken for the header might be data."""
    where, asked = Place(reading.record.path, line), reading.config.text_field
    filled = [cell for cell in layout.header if cell.strip()]
    if any(name.isdecimal() and int(name) <= len(layout.header) for name in asked):
        doubt = bool(filled) and not all(map(is_number, filled))  # it may mean a column's place
    elif asked or holds(filled, USUAL_NAMES):
        return
    elif _seems_data(layout):
        raise CorpusError(
            f"{where}: this looks like data, not a header. {_NO_HEADER}, for "
            f"{Flag('text_field')}. If there is one, give its line, as in {Flag('header', line)}."
        )
    else:
        doubt = len(filled) == 1
    if doubt:
        taken = f": {quote(filled[0])} is taken as the header; if it is a document, pass "
        notify("assumed", f"{where}{taken}{Flag('header', 'none')}")


def _seems_data(layout: Layout) -> bool:
    """Of a header that does not name the text."""
    header = layout.header
    if len(header) > 1 and any(map(is_number, header)):
        return True
    named_below = any(holds(row, USUAL_NAMES) for row in layout.rows[: TITLES - 1])
    return not is_full(layout) and (named_below or not header[0].strip())
