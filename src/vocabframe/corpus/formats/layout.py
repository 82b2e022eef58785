"""A delimited file's delimiter and header: as the flags say, or by the rule in the manual."""

import bisect
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from vocabframe.corpus.formats.fields import USUAL_NAMES, match
from vocabframe.settings import ReadConfig

ONE_COLUMN = "\n"  # as a delimiter, since no line holds it; a single column keeps its commas
TITLES = 20  # the header is among so many rows
_NUMBER = re.compile(r"[-+\d\s.,:/%eET]*\d[\d\s.,%Z]*|true|false", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    delimiter: str
    padded: bool  # a space follows each delimiter
    quoting: str | None  # None if the rows must show it, as tabs often come without any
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
    layouts = [each for d in delimiters if (each := _layout(lines, d, config, tabs))]
    if named := [each for each in layouts if holds(each.header, names)]:
        # A lone name, as in a title that says "Text", gives way to one among others.
        return max(named, key=lambda each: (is_full(each), -each.body, _evenness(each)))
    return max(layouts, key=_evenness, default=None)


def is_full(layout: Layout) -> bool:
    return sum(bool(cell.strip()) for cell in layout.header) > 1


def _evenness(layout: Layout) -> tuple[float, bool, int]:
    """The share of rows that are as wide as the header. One column counts as half."""
    width = len(layout.header)
    rows = [layout.header, *layout.rows] if layout.body else layout.rows
    share = sum(len(row) == width for row in rows) / len(rows)
    one = layout.delimiter == ONE_COLUMN
    return share if width > 1 else 0.5, one, width


def _layout(lines: list[str], delimiter: str, config: ReadConfig, tabs: bool) -> Layout | None:
    padded = config.delimiter is None and _is_padded(lines, delimiter)
    rows = [row for row in _rows(lines, delimiter, padded, config.quoting) if row.filled]
    if not rows:
        return None
    has_tabs = delimiter == "\t" or (tabs and delimiter == ONE_COLUMN)
    quoting = config.quoting or (None if has_tabs else "csv")
    widths = Counter(len(row.cells) for row in rows)
    width = max(widths, key=lambda width: (widths[width], width))
    if config.header == "none":
        header = [str(n + 1) for n in range(width)]
        return Layout(delimiter, padded, quoting, header, 0, 0, [row.cells for row in rows])
    index = 0 if config.header else _header_index(rows, config.text_field, width)
    row, below = rows[index], [each.cells for each in rows[index + 1 :]]
    if not quoting and re.search('(?:^|\t)"[^"]*"(?:\t|\r|$)', lines[row.start]):
        quoting = "csv"
    return Layout(delimiter, padded, quoting, row.cells, row.end, index, below)


def _rows(lines: list[str], delimiter: str, padded: bool, quoting: str | None) -> Iterator[_Row]:
    """Only the guesses rest on this lenient reading: a line that is no CSV is just cut."""
    # The `csv` module would need its limit on a cell raised, and that is the whole program's.
    mark, pad = re.escape(delimiter), " *+" if padded else ""
    cell = rf'{pad}(?:"([^"]*+(?:""[^"]*+)*+)(?:"|\Z)|(?!")([^{mark}\r\n]*+))'
    more = "" if delimiter == ONE_COLUMN else f"(?:{mark}{cell})*+"
    record, cells = re.compile(rf"{cell}{more}(?=[\r\n]|\Z)"), re.compile(mark + cell)
    text, starts = "".join(lines), [0, *itertools.accumulate(map(len, lines))]
    index = 0
    while index < len(lines):
        line, end = lines[index].rstrip("\r\n"), index + 1
        if quoting != "none" and '"' in line and (found := record.match(text, starts[index])):
            end = min(bisect.bisect(starts, found.end()), len(lines))
            row = [a.replace('""', '"') or b for a, b in cells.findall(delimiter + found[0])]
        else:
            row = [each.lstrip(" ") if padded else each for each in line.split(delimiter)]
        yield _Row(row, index, end)
        index = end


def _header_index(rows: list[_Row], asked: Sequence[str], width: int) -> int:
    """The first row that names the text, or else the first full one, if a title is all above."""
    top = list(enumerate(rows[:TITLES]))
    named = [n for n, row in top if holds(row.cells, asked or USUAL_NAMES)]
    if named := [n for n in named if _follows_title(rows, n, asked=bool(asked))]:
        return max(named, key=lambda n: rows[n].filled > 1)  # a title may say "Text" too
    full = next((n for n, row in top if len(row.cells) >= width and row.filled > 1), 0)
    return full if _follows_title(rows, full, asked=False) else 0


def _follows_title(rows: list[_Row], index: int, *, asked: bool) -> bool:
    """Whether any rows above this one are a title, and not the start of the table."""
    row, above = rows[index], rows[:index]
    if all(len(each.cells) != len(row.cells) or not each.cells[-1].strip() for each in above):
        return True
    # A row above is as wide, and so might be the header of this one.
    gaps = [after.start - before.end for before, after in itertools.pairwise(rows)]
    set_off = gaps[index - 1] > min(gaps)
    slight = rows[0].filled < max(row.filled, 2)
    if row.filled > 1 and any(map(is_number, row.cells)):
        return set_off and slight
    columns = itertools.zip_longest(*(each.cells for each in rows[index + 1 :]), fillvalue="")
    over_numbers = any(all(map(is_number, column)) for column in columns)
    dated = index == 1 and is_number(rows[0].cells[-1])
    slight = slight and (index == 1 or len(row.cells) > 1)  # a list of words may hold "text"
    return asked or set_off or slight or dated or over_numbers


def holds(cells: Sequence[str], names: Sequence[str]) -> bool:
    return any(match(name, cells) for name in names)


def _is_padded(lines: list[str], delimiter: str) -> bool:
    if delimiter in (ONE_COLUMN, " "):
        return False
    outside_quotes = re.sub(r'"[^"]*"', '""', "".join(lines))
    after = set(re.findall(f"{re.escape(delimiter)}(.)", outside_quotes))
    return " " in after and after <= {" ", '"', "\r"}
