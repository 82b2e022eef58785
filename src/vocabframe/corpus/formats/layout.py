"""A table's header and delimiter: as the flags say, or by the line that names the text column."""

import itertools
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from vocabframe.corpus.formats.fields import USUAL_NAMES, match
from vocabframe.corpus.manifest import TITLE
from vocabframe.corpus.reading import Reading
from vocabframe.errors import CorpusError, Flag, Place
from vocabframe.show.text import some

ONE_COLUMN = "\ud800"  # as a delimiter, since no line holds it; a single column keeps its commas
SAMPLE = 200  # lines that settle a layout
_TITLES = 20  # the header is among so many rows
_NUMBER = re.compile(r"[-+\d\s.,:/%eET]*\d[\d\s.,%Z]*|true|false", re.IGNORECASE)
_MISSING = ("", "na", "n/a", "#n/a", "nan", "inf", "-inf", "null", "none", "\\n", "-", "?", ".")


@dataclass(frozen=True)
class Row:
    line: int
    last: int  # its last line
    cells: list[str]
    text: str = ""  # as it is written


@dataclass(frozen=True)
class Layout:
    delimiter: str
    names: list[str]
    start: int  # the first line after the header
    rows: list[Row]  # the first ones from there on


# A table's first rows that are not empty, as each possible delimiter would cut them.
Samples = Mapping[str, list[Row]]


def is_number(cell: str) -> bool:
    """Or a date, or true or false: anything but text."""
    return len(cell) <= 40 and _NUMBER.fullmatch(cell) is not None


def _is_word(cell: str) -> bool:
    return not is_number(cell) and cell.strip().lower() not in _MISSING


def number_columns(rows: Sequence[Row]) -> dict[int, tuple[str, ...]]:
    """By their index, the columns that hold numbers and no words."""
    columns = enumerate(itertools.zip_longest(*(row.cells for row in rows), fillvalue=""))
    return {at: c for at, c in columns if not any(map(_is_word, c)) and any(map(is_number, c))}


def find_layout(samples: Samples, reading: Reading, *, has_title: bool) -> Layout | None:
    """The samples begin at the header, if its line is known. A real doubt stops the run."""
    is_known = bool(reading.header_line or reading.recorded)
    if not all(samples.values()):
        if has_title:
            raise CorpusError(
                f"{Place(reading.record.path)} has no row on line {reading.header_line}. "
                f"Check {Flag('header')}."
            )
        return None  # at most delimiters
    if reading.config.header == "none":
        rows = samples[delimiter := _even_delimiter(samples, reading)]
        widths = Counter(len(row.cells) for row in rows)
        width = max(widths, key=lambda each: (widths[each], each))
        return Layout(delimiter, [str(n + 1) for n in range(width)], rows[0].line, rows)
    named = _naming_row(samples, reading, is_known)
    delimiter, index = named or (_even_delimiter(samples, reading), 0)
    header, *rows = samples[delimiter][index:]
    if not (is_known or named) and (reading.asked or not _heads_numbers(header, rows)):
        raise _unnamed(header, reading)
    if not is_known:
        _check_labels(header, rows, reading)
    reading.record.remark = TITLE.format(header.line) if index or has_title else None
    return Layout(delimiter, header.cells, header.last + 1, rows)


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
        if has_row_names(row.cells, below, mark):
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
    below = samples[delimiter][index + 1 :]
    recurs = any(
        cell and cell in each.cells[at : at + 1]
        for each in below
        for at, cell in enumerate(row.cells)
    )
    is_set_off = row.line > above[-1].last + 1
    return recurs or not (is_set_off or all(map(_is_word, filled)))


def _is_even(rows: Sequence[Row], least: int = 1) -> bool:
    """Whether there are so many rows, and all have the same several cells."""
    widths = {len(row.cells) for row in rows}
    return len(rows) >= least and len(widths) == 1 and widths != {1}


def _even_delimiter(samples: Samples, reading: Reading) -> str:
    """Where no name shows it, the one delimiter that cuts all the first rows alike."""
    cutting = [d for d, rows in samples.items() if any(len(row.cells) > 1 for row in rows)]
    if len(samples) == 1 or not cutting:
        return next(iter(samples)) if len(samples) == 1 else ONE_COLUMN
    even = [d for d in cutting if _is_even(samples[d])]
    if len(even) == 1:
        return even[0]
    if reading.config.header is None or reading.recorded:  # for an error's words, or as before
        return max(cutting, key=lambda d: sum(len(row.cells) > 1 for row in samples[d]))
    raise CorpusError(
        f"{Place(reading.record.path)}: its first rows do not show what stands between cells. "
        f"Pass {Flag('delimiter')}; for a single column, {Flag('delimiter', 'tab')}."
    )


def _heads_numbers(row: Row, below: Sequence[Row]) -> bool:
    """A word above a column of numbers shows a header, even one that does not name the text."""
    is_named = _is_even([row, *below]) and all(map(_is_word, row.cells[1:]))
    return is_named and any(_is_word(row.cells[at]) for at in number_columns(below))


def has_row_names(names: Sequence[str], rows: Sequence[Row], delimiter: str) -> bool:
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
        numbers = number_columns(rows[top:])
        numbers = {i: c for i, c in numbers.items() if not set(header.cells[i : i + 1]) & texts}
        # Some leave the labels of such columns empty.
        whole = {i for i, column in numbers.items() if all(column) and len(numbers) > 2}
        cells = [[(i, c) for i, c in enumerate(row.cells) if i in numbers] for row in rows[:top]]
        broken = [sum(_is_word(c) or (not c and i in whole) for i, c in row) for row in cells]
        if sum(map(len, numbers.values())) > 1 and 2 * min(broken) > len(numbers):
            steps = itertools.pairwise([header, *rows[:top]])
            last = header.line + sum(row.line - above.last for above, row in steps)
            raise CorpusError(
                f"{Place(reading.record.path, rows[0].line)} has no numbers in the columns that "
                "hold them further down. If the header goes on with rows of labels, pass "
                f"{Flag('header', f'{header.line}-{last}')}; if these are data, "
                f"{Flag('header', header.line)}."
            )


def _unnamed(first: Row, reading: Reading) -> CorpusError:
    wanted = repr(reading.asked[0]) if reading.asked else "text or content"
    return CorpusError(
        f"{Place(reading.record.path, first.line)}: no header names a column {wanted}. If this "
        f"line is the header, pass {Flag('text_field')} with one or more of: "
        f"{some([cell[:40] for cell in first.cells if cell.strip()], 30)}. Else give the "
        f"header's line to {Flag('header')}, or {Flag('header', 'none')} to number the columns."
    )
