"""A table's header and delimiter: as the flags say, or by the line that names the text column."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from vocabframe.corpus.batches import Batch
from vocabframe.corpus.formats.fields import USUAL_NAMES, check_distinct, match, settle
from vocabframe.corpus.formats.records import Item, documents
from vocabframe.corpus.manifest import TITLE
from vocabframe.corpus.reading import Reading
from vocabframe.errors import Flag
from vocabframe.show.text import plural, some

ONE_COLUMN = "\ud800"  # as a delimiter, since no line holds it; a single column keeps its commas
SAMPLE = 200  # lines that settle a layout
_TITLES = 20  # the header is among so many rows
_NUMBER = re.compile(r"[-+\d\s.,:/%eET]*\d[\d\s.,%Z]*|true|false", re.IGNORECASE)
_MISSING = ("", "na", "n/a", "#n/a", "nan", "inf", "-inf", "null", "none", "\\n", "-", "?", ".")


class Row(NamedTuple):
    line: int
    last: int  # its last line
    cells: list[str]
    text: str = ""  # as it is written


class Layout:
    """Settles the fields on the first `rows` under the header, and takes them from all rows."""

    def __init__(self, reading: Reading, mark: str, names: list[str], start: int, rows: list[Row]):
        self.reading, self.delimiter, self.width, self.start = reading, mark, len(names), start
        numbers = {} if reading.asked or len(names) == 1 else _number_columns(rows)
        named = {name: names.index(name) for name in names if name.strip()}
        settle(reading, {name: at not in numbers for name, at in named.items()})
        wanted = [name for name in (*reading.fields, *reading.beside) if name in named]
        self._places = {n: named[n] for n in named if n in (*wanted, *reading.carried_among(named))}
        check_distinct(reading, names, self._places)
        self._needed = 1 + max((named[name] for name in wanted), default=0)  # cells of each row

    def documents(self, items: Iterable[Item]) -> Iterator[Batch]:
        reading, last = self.reading, None
        for batch in documents(items, reading):
            yield batch
            last = batch if len(batch.texts) else last
        reading.record.lines.sort()
        if last and last.times is not None and reading.record.texts > 2 and not reading.recorded:
            is_sum = 2 * int(last.times[-1]) == reading.record.documents
            if is_sum and str(last.texts[-1]).strip().lower() in ("total", "grand total", "sum"):
                raise reading.error("its last row is the total of those above. Take it out.")

    def item(self, table: pa.Table, lines: Any) -> Item:
        """Of a table with every column, and perhaps with empty rows."""
        blank = [pl.Series(pc.utf8_is_space(column)).fill_null(True) for column in table.columns]
        kept = ~pl.select(pl.all_horizontal(blank)).to_series()
        table = pa.table({name: table[at] for name, at in self._places.items()})
        return lines[kept.to_numpy()], table if kept.all() else table.filter(kept.to_arrow())

    def items(self, rows: Iterable[tuple[int, Any]]) -> Iterator[Item]:
        """Of (line, cells), where bad bytes are lone surrogates. An error may stand for cells."""
        filled = (row for row in rows if type(row[1]) is not list or "".join(row[1]).strip())
        for fits, alike in itertools.groupby(filled, self._fits):
            # A few at a time, since many lists keep Python's garbage collector busy.
            while run := list(itertools.islice(alike, 2**10 if fits else 1)):
                if fits:
                    columns = {name: _column(run, at) for name, at in self._places.items()}
                    yield [line for line, _ in run], pa.table(columns)
                else:
                    self._reject(*run[0])

    def _fits(self, row: tuple[int, Any]) -> bool:
        is_enough = type(cells := row[1]) is list and len(cells) >= self._needed
        return is_enough and (len(cells) <= self.width or not "".join(cells[self.width :]).strip())

    def _reject(self, line: int, cells: Any) -> None:
        reading, as_text = self.reading, Flag("quoting", "none")
        reading.row += 1
        if isinstance(cells, OverflowError):
            reading.reject_long(line, advice=f"If a quote was left open, pass {as_text}. Raise")
        elif isinstance(cells, Exception):
            advice = f"Double the quotes inside it, pass {as_text} if they are text"
            reading.reject(line, "a quoted cell is not closed where it should be", advice)
        else:
            problem = f"the row has {plural(len(cells), 'cell')} and the table {self.width}"
            flags = f"{Flag('delimiter')}, {Flag('header')} and {Flag('quoting')}"
            advice = f"Quote cells that hold a delimiter or a line break, check {flags}"
            reading.reject(line, problem, advice)


def _column(rows: Sequence[Item], at: int) -> pa.Array:
    cells = (row[at] if at < len(row) else "" for _, row in rows)
    data = [cell.encode("utf-8", "surrogateescape") or None for cell in cells]
    return pl.Series(data, dtype=pl.Binary).to_arrow().view(pa.large_string())


# A table's first rows that are not empty, as each possible delimiter would cut them.
Samples = Mapping[str, list[Row]]


def is_number(cell: str) -> bool:
    """Or a date, or true or false: anything but text."""
    return len(cell) <= 40 and _NUMBER.fullmatch(cell) is not None


def _is_word(cell: str) -> bool:
    return not is_number(cell) and cell.strip().lower() not in _MISSING


def _number_columns(rows: Sequence[Row]) -> dict[int, tuple[str, ...]]:
    """By their index, the columns that hold numbers and no words."""
    columns = enumerate(itertools.zip_longest(*(row.cells for row in rows), fillvalue=""))
    return {at: c for at, c in columns if not any(map(_is_word, c)) and any(map(is_number, c))}


def find_layout(samples: Samples, reading: Reading, *, has_title: bool) -> Layout | None:
    """The samples begin at the header, if its line is known. A real doubt stops the run."""
    is_known, config = bool(reading.header_line or reading.recorded), reading.config
    if not all(samples.values()):  # it holds at most delimiters
        if has_title:
            raise reading.error(f"no row on line {reading.header_line}. Check {Flag('header')}.")
        return None
    if config.header == "none":
        rows = samples[delimiter := _even_delimiter(samples, reading)]
        widths = Counter(len(row.cells) for row in rows)
        names = [str(n + 1) for n in range(max(widths, key=lambda each: (widths[each], each)))]
        return Layout(reading, delimiter, names, rows[0].line, rows)
    named = _naming_row(samples, reading, is_known)
    delimiter, index = named or (_even_delimiter(samples, reading), 0)
    header, *rows = samples[delimiter][index:]
    if not (is_known or named) and (reading.asked or not _heads_numbers(header, rows)):
        wanted = repr(reading.asked[0]) if reading.asked else "text or content"
        raise reading.error(
            f"no header names a column {wanted}. If this line is the header, pass "
            f"{Flag('text_field')} with one or more of: "
            f"{some([cell[:40] for cell in header.cells if cell.strip()], 30)}. Else give the "
            f"header's line to {Flag('header')}, or {Flag('header', 'none')} to number columns.",
            header.line,
        )
    if not is_known:
        _check_labels(header, rows, reading)
    reading.record.remark = TITLE.format(header.line) if index or has_title else None
    start = header.last + 1 + config.label_rows
    while rows and rows[0].line < start:  # a row of labels may have several lines
        start += rows[0].last - rows.pop(0).line
    names = [""] * _has_row_names(header.cells, rows, delimiter) + header.cells
    return Layout(reading, delimiter, names, start, rows)


def _naming_row(samples: Samples, reading: Reading, is_known: bool) -> tuple[str, int] | None:
    """The delimiter and the index of the row that names the text column, if that is the header."""
    names = [*(reading.asked or USUAL_NAMES), *reading.beside]
    found = [
        (row, delimiter, index)
        for delimiter, rows in samples.items()
        for index, row in enumerate(rows[: 1 if reading.header_line else _TITLES])
        if any(match(name, row.cells) for name in names)
    ]
    if not found:
        return None
    row, delimiter, index = first = min(found, key=lambda f: (f[0].line, -len(f[0].cells)))
    if not any(map(str.strip, row.cells[1:])):  # a title may say "Text" too
        fuller = (f for f in found if any(f[0].cells[1:]) and _is_even(samples[f[1]][f[2] :], 2))
        row, delimiter, index = next(fuller, first)
    if not is_known and _may_be_data(samples, delimiter, index, reading):
        return None
    if len(row.cells) > 1 or len(samples) == 1:
        return delimiter, index
    # One name: of the only column, or of the only one after R's row names, or else a title.
    for mark, rows in samples.items():
        below = [each for each in rows if each.line > row.line]
        if _has_row_names(row.cells, below, mark):
            return mark, index
        if below[1:] and _heads_numbers(below[0], below[1:]) and not is_known:
            return None
    return ONE_COLUMN, index


def _may_be_data(samples: Samples, delimiter: str, index: int, reading: Reading) -> bool:
    """Whether a row that names the text might do so by chance."""
    *above, row = samples[delimiter][: index + 1]
    filled = [cell for cell in row.cells if cell.strip()]
    if any(name.isdecimal() and int(name) <= len(row.cells) for name in reading.asked):
        return bool(above) or any(map(_is_word, filled))  # the name may mean a column's place
    if not above:
        return False
    if len(row.cells) == 1:  # a list of words may hold "text"
        return row.line == above[-1].last + 1 or " " not in above[0].cells[0].strip()
    for rows in samples.values():
        # What stands above is a title only if none of it could head a table with this row in it.
        *titles, own = [each.cells for each in rows if each.line <= row.line] or [[]]
        last = max((at for at, cell in enumerate(own) if cell.strip()), default=0)
        if len(own) > 1 and any(len(t) == len(own) and t[last].strip() for t in titles):
            return True
    return not (row.line > above[-1].last + 1 or all(map(_is_word, filled)))


def _is_even(rows: Sequence[Row], least: int = 1) -> bool:
    """Whether there are so many rows, and all have the same several cells."""
    widths = {len(row.cells) for row in rows}
    return len(rows) >= least and len(widths) == 1 and widths != {1}


def _even_delimiter(samples: Samples, reading: Reading) -> str:
    """Where no name shows it, the one delimiter that cuts all the first rows alike."""
    cutting = [d for d, rows in samples.items() if any(len(row.cells) > 1 for row in rows)]
    even = [d for d in cutting if _is_even(samples[d])] if len(samples) > 1 else [*samples]
    if len(even) == 1 or not cutting:
        return next(iter(even), ONE_COLUMN)
    if reading.config.header is None or reading.recorded:  # for an error's words, or as before
        return max(cutting, key=lambda d: sum(len(row.cells) > 1 for row in samples[d]))
    advice = f"Pass {Flag('delimiter')}; for a single column, {Flag('delimiter', 'tab')}"
    raise reading.error(f"its first rows do not show what stands between cells. {advice}.")


def _heads_numbers(row: Row, below: Sequence[Row]) -> bool:
    """A word above a column of numbers shows a header, even one that does not name the text."""
    is_named = _is_even([row, *below]) and all(map(_is_word, row.cells[1:]))
    return is_named and any(_is_word(row.cells[at]) for at in _number_columns(below))


def _has_row_names(names: Sequence[str], rows: Sequence[Row], delimiter: str) -> bool:
    """R leaves the column of row names out of the header. A comma in every text looks the same."""
    firsts = [row.cells[0] for row in rows]
    is_short = _is_even(rows) and len(rows[0].cells) == len(names) + 1
    is_numbered = delimiter == "\t" and firsts == [str(n + 1) for n in range(len(rows))]
    are_quoted = all(row.text.startswith('"') for row in rows)
    is_padded = all(row.text.rstrip("\r\n").endswith(delimiter) for row in rows)
    return is_short and (is_numbered or are_quoted) and not is_padded


def _check_labels(header: Row, rows: Sequence[Row], reading: Reading) -> None:
    """Surveys have rows of labels under the header, which break the types of the other columns."""
    texts = {match(name, header.cells) for name in reading.asked or USUAL_NAMES}
    for top in (3, 2, 1):
        numbers = _number_columns(rows[top:])
        numbers = {i: c for i, c in numbers.items() if not set(header.cells[i : i + 1]) & texts}
        # Some leave the labels of such columns empty.
        whole = {i for i, column in numbers.items() if all(column) and len(numbers) > 2}
        cells = [[(i, c) for i, c in enumerate(row.cells) if i in numbers] for row in rows[:top]]
        broken = [sum(_is_word(c) or (not c and i in whole) for i, c in row) for row in cells]
        if sum(map(len, numbers.values())) > 1 and 2 * min(broken) > len(numbers):
            last = rows[top - 1].line - sum(
                row.last - row.line for row in [header, *rows[: top - 1]]
            )
            raise reading.error(
                "it has no numbers in the columns that hold them further down. If the header goes "
                f"on with rows of labels, pass {Flag('header', f'{header.line}-{last}')}; if these "
                f"are data, {Flag('header', header.line)}.",
                rows[0].line,
            )
