"""A delimited file's delimiter and header: as the flags say, or by the rule in the manual."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from vocabframe.corpus.formats.fields import USUAL_NAMES, match
from vocabframe.settings import ReadConfig

ONE_COLUMN = "\n"  # as a delimiter, since no line holds it; a single column keeps its commas
_TITLES = 20  # rows at most
_NUMBER = re.compile(r"[-+\d\s.,:/%eET]*\d[\d\s.,%Z]*|true|false", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    delimiter: str
    padded: bool  # a space follows each delimiter
    loose: bool  # of the kind that is often written without quoting
    quoting: str | None  # None if the rows must show it
    header: list[str]
    body: int  # the number of lines up to the first row of data
    titles: int  # rows above the header that are not empty
    rows: list[list[str]]  # the first ones

    def column(self, index: int) -> list[str]:
        return [row[index] for row in self.rows if index < len(row) and row[index]]


@dataclass(frozen=True)
class _Row:
    cells: list[str]
    start: int  # the index of its first line
    end: int

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


def is_number(cell: str) -> bool:
    """Or a date, or true or false: anything but text."""
    return len(cell) <= 40 and _NUMBER.fullmatch(cell) is not None


def find_layout(lines: list[str], config: ReadConfig, tabs: bool, stated: str) -> Layout | None:
    """None if the lines hold no row. They begin at the header, if `config` names its line."""
    delimiters = [*",;\t|", ONE_COLUMN]
    if config.delimiter or stated:
        delimiters = [config.delimiter or stated]
    elif tabs and any("\t" in line for line in lines):
        delimiters = ["\t"]
    names = () if config.header == "none" else config.text_field or USUAL_NAMES
    layouts = [each for d in delimiters if (each := _layout(lines, d, names, config, tabs))]
    if named := [each for each in layouts if _holds(each.header, names)]:
        # A lone name, as in a title that says "Text", gives way to one among others.
        return max(named, key=lambda each: (_is_full(each), -each.body, _evenness(each)))
    return max(layouts, key=_evenness, default=None)


def _is_full(layout: Layout) -> bool:
    return sum(bool(cell.strip()) for cell in layout.header) > 1


def _evenness(layout: Layout) -> tuple[float, bool, int]:
    """The share of rows that are as wide as the header. One column counts as half."""
    width = len(layout.header)
    rows = [layout.header, *layout.rows] if layout.body else layout.rows
    share = sum(len(row) == width for row in rows) / len(rows)
    one = layout.delimiter == ONE_COLUMN
    return share if width > 1 else 0.5, one, width


def _layout(
    lines: list[str], delimiter: str, names: Sequence[str], config: ReadConfig, tabs: bool
) -> Layout | None:
    loose = delimiter == "\t" or (tabs and delimiter == ONE_COLUMN)
    padded = config.delimiter is None and _is_padded(lines, delimiter)
    rows = _rows(lines, delimiter, padded, config.quoting, loose)
    if not rows:
        return None
    quoting = config.quoting or (None if loose else "csv")
    if config.header == "none":
        widths = Counter(len(row.cells) for row in rows)
        header = [str(n + 1) for n in range(max(widths, key=lambda w: (widths[w], w)))]
        return Layout(delimiter, padded, loose, quoting, header, 0, 0, [r.cells for r in rows])
    index = 0 if config.header else _header_index(rows, names)
    row, below = rows[index], [each.cells for each in rows[index + 1 :]]
    if not quoting and re.search('(?:^|\t)"[^"]*"(?:\t|\r|$)', lines[row.start]):
        quoting = "csv"
        row = _rows(lines[row.start : row.end], delimiter, padded, quoting, loose, row.start)[0]
    return Layout(delimiter, padded, loose, quoting, row.cells, row.end, index, below)


def _rows(
    lines: list[str], delimiter: str, padded: bool, quoting: str | None, loose: bool, first: int = 0
) -> list[_Row]:
    """Those that are not empty. Only the guesses rest on this lenient reading."""
    csv.field_size_limit(2**31 - 1)
    reader = csv.reader(
        lines,
        delimiter="\udc00" if delimiter == ONE_COLUMN else delimiter,  # in no decoded text
        skipinitialspace=padded,
        quoting=csv.QUOTE_NONE if quoting == "none" else csv.QUOTE_MINIMAL,
        strict=loose and quoting is None,
    )
    rows, start = [], first
    try:
        for cells in reader:
            rows.append(_Row(cells, start, start := first + reader.line_num))
    except csv.Error as error:
        if "end of data" not in str(error) or len(rows) < 2:  # the sample may end within a cell
            return _rows(lines, delimiter, padded, "none", loose, first)
    return [row for row in rows if row.filled]


def _header_index(rows: list[_Row], names: Sequence[str]) -> int:
    """The first row that names the text and has only a title above it, or else is no title."""
    named = [
        index
        for index, row in enumerate(rows[:_TITLES])
        if _holds(row.cells, names) and (index == 0 or _follows_title(rows, index))
    ]
    if named:
        return max(named, key=lambda index: min(rows[index].filled, 2))
    widths = Counter(len(row.cells) for row in rows)
    width = max(widths, key=lambda width: (widths[width], width))
    for index, row in enumerate(rows[:_TITLES]):
        if len(row.cells) >= width and row.filled > 1:
            return index if index == 0 or _follows_title(rows, index) else 0
    return 0


def _follows_title(rows: list[_Row], index: int) -> bool:
    """Whether the rows above are slighter than this one: all, or the first of a block set off."""
    row, above = rows[index], rows[:index]
    gaps = [after.start - before.end for before, after in itertools.pairwise(rows)]
    set_off = gaps[index - 1] > min(gaps)
    if len(row.cells) == 1:  # only a phrase can be told from a word of a list
        return " " in above[0].cells[0].strip() and (set_off or index == 1)
    if any(map(is_number, row.cells)):  # then it may be data, under a header with a gap in it
        slight = [len(each.cells) < len(row.cells) or not each.cells[-1].strip() for each in above]
    else:
        slight = [
            len(each.cells) < len(row.cells)
            or each.filled < row.filled
            or (set_off and any(map(is_number, each.cells)))
            for each in above
        ]
    return all(slight) or (set_off and slight[0])


def _holds(cells: Sequence[str], names: Sequence[str]) -> bool:
    return any(match(name, cells) for name in names)


def _is_padded(lines: list[str], delimiter: str) -> bool:
    if delimiter in (ONE_COLUMN, " "):
        return False
    outside_quotes = re.sub(r'"[^"]*"', '""', "".join(lines))
    after = set(re.findall(f"{re.escape(delimiter)}(.)", outside_quotes))
    return " " in after and after <= {" ", '"', "\r"}
