"""CSV and TSV, as programs and spreadsheets write them."""

import csv
import itertools
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from vocabframe.corpus.batches import Piece
from vocabframe.corpus.fields import SAMPLE, USUAL_NAMES, match, settle
from vocabframe.corpus.plain import line_blocks
from vocabframe.corpus.reading import Reading
from vocabframe.corpus.streams import CutOffError
from vocabframe.display import plural, quote
from vocabframe.errors import CorpusError, notify

_NO_SEPARATOR = "\udc00"  # in no decoded text; a single column keeps its commas
_NOT_TEXT = re.compile(r"[-+\d\s.,:/%eET]*\d[\d\s.,%Z]*|true|false|", re.IGNORECASE)


@dataclass(frozen=True)
class _Layout:
    separator: str
    padded: bool  # a space follows each separator
    header: list[str]
    body: int  # the index of the line after the header
    titles: int  # rows above the header that are not empty
    rows: list[list[str]]


class _Lines:
    """Numbered lines for `csv.reader`. Those of a bad record can be read again."""

    def __init__(self, blocks: Iterable[bytes], reading: Reading) -> None:
        self._limit = reading.config.max_record_size
        self._fresh = (
            numbered
            for first, block in line_blocks(blocks, reading)
            for numbered in enumerate(block.splitlines(keepends=True), first)
        )
        self._cut_off: CutOffError | None = None
        self.again: deque[tuple[int, bytes]] = deque()
        self.taken: list[tuple[int, bytes]] = []
        self.size = 0

    def look_ahead(self, count: int) -> list[str]:
        try:
            self.again.extend(itertools.islice(self._fresh, count))
        except CutOffError as error:
            self._cut_off = error
        return [_decoded(data) for _, data in self.again]

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        if not self.again and self._cut_off:
            raise self._cut_off
        self.taken.append(self.again.popleft() if self.again else next(self._fresh))
        self.size += len(self.taken[-1][1])
        if self.size > self._limit + 2:
            raise OverflowError
        return _decoded(self.taken[-1][1])


def _decoded(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def read_delimited(blocks: Iterable[bytes], reading: Reading, *, tabs: bool) -> Iterator[Piece]:
    csv.field_size_limit(2**31 - 1)
    lines = _Lines(blocks, reading)
    layout = _find_layout(lines.look_ahead(2 * SAMPLE), reading, tabs)
    if layout is None:
        next(lines, None)  # raises if the file was cut off
        return
    for _ in range(layout.body):
        number, data = lines.again.popleft()
    if reading.config.on_error == "fail":
        reading.checked(data, number)
    if layout.titles:
        reading.record.reason = f"the header is on line {number}; what stands above is a title"
    settle(reading, _columns(layout, reading))
    if not reading.config.text_field and not any(match(n, layout.header) for n in USUAL_NAMES):
        _doubt_header(layout, reading, number)
    wanted = [layout.header.index(field) for field in reading.fields]
    width = len(layout.header)
    for line, row in _rows(lines, layout, reading, tabs):
        if not any(map(str.strip, row)):
            continue
        if len(row) <= max(wanted) or any(map(str.strip, row[width:])):
            problem = f"the row has {plural(len(row), 'cell')} and the header {width}"
            reading.reject(line, problem, "Quote cells that hold a separator or a line break")
            continue
        for index in wanted:
            cell = row[index].encode(errors="surrogateescape")
            if not cell:
                reading.record.null_rows += 1
            elif (valid := reading.checked(cell, line)) is not None:
                yield valid


def _rows(
    lines: _Lines, layout: _Layout, reading: Reading, tabs: bool
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        lines, delimiter=layout.separator, skipinitialspace=layout.padded, strict=True
    )
    literal = layout.separator == "\t" or (tabs and layout.separator == _NO_SEPARATOR)
    while True:
        lines.taken, lines.size = [], 0
        try:
            row = next(reader)
        except StopIteration:
            return
        except (csv.Error, OverflowError) as error:
            (line, data), *rest = lines.taken
            cells = _decoded(data).rstrip("\r\n").split(layout.separator)
            lines.again.extendleft(reversed(rest))
            if isinstance(error, csv.Error) and literal and len(cells) == len(layout.header):
                yield line, cells  # much TSV has no quoting, and its quotes are text
            elif isinstance(error, OverflowError):
                reading.reject_long(line)
            else:
                problem = "a quoted cell is not closed where it should be"
                reading.reject(line, problem, "Double the quotes inside it")
        else:
            yield lines.taken[0][0], row


def _doubt_header(layout: _Layout, reading: Reading, line: int) -> None:
    """Where the column was guessed, the header might be a first row of data."""
    where, name = f"{reading.record.path}, line {line}", quote(reading.fields[0])
    if len(layout.header) == 1:
        notify(f"{where}: {name} is taken as the header; if it is a document, put `text` above it")
    elif _has_number(layout.header):
        raise CorpusError(
            f"{where}: this looks like data, not a header. Add a header row, or confirm this one "
            f"by passing {name} to --text-field."
        )


def _has_number(row: list[str]) -> bool:
    return any(0 < len(cell) <= 40 and _NOT_TEXT.fullmatch(cell) for cell in row)


def _columns(layout: _Layout, reading: Reading) -> dict[str, bool]:
    """Every cell is text; but to guess the field, columns of numbers and dates are ruled out."""
    asked = bool(reading.config.text_field)
    columns: dict[str, bool] = {}
    for index, name in enumerate(layout.header):
        cells = [row[index] for row in layout.rows if index < len(row)]
        wordy = any(len(cell) > 40 or not _NOT_TEXT.fullmatch(cell) for cell in cells)
        if name.strip():
            columns.setdefault(name, asked or wordy or len(layout.header) == 1)
    return columns


def _find_layout(lines: list[str], reading: Reading, tabs: bool) -> _Layout | None:
    """The separator and header row under which the first lines make the best table."""
    stated = re.fullmatch(r'"?sep=(.)"?\s*', lines[0]) if lines else None
    separators = [stated[1]] if stated else [*",;\t|", _NO_SEPARATOR]
    if tabs and any("\t" in line for line in lines):
        separators = ["\t"]
    names = reading.config.text_field or USUAL_NAMES
    scored = []
    for separator in separators:
        padded = _is_padded(lines, separator)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=padded)
        rows = [(row, reader.line_num) for row in reader if any(map(str.strip, row))]
        rows = rows[bool(stated) :]
        widths = Counter(len(row) for row, _ in rows)
        usual = max(widths, key=lambda width: (widths[width], width), default=0)
        for index, (row, end) in enumerate(rows[:20]):
            named = any(match(name, row) for name in names)
            filled = sum(bool(cell.strip()) for cell in row)
            fits = all(len(other) <= len(row) for other, _ in rows[index:])
            if named:  # a title may say "Text" too, but it fills fewer cells
                score = (1, min(filled, 2), fits, 0)
            elif len(row) >= usual:
                score = (0, min(filled, 2) * (usual > 1), fits, filled == usual)
            else:
                continue
            layout = _Layout(separator, padded, row, end, index, [r for r, _ in rows[index + 1 :]])
            if named and index and _is_data(layout, [row for row, _ in rows[:index]]):
                continue
            scored.append(((*score, -end, len(row), separator == _NO_SEPARATOR), layout))
    return max(scored, key=lambda pair: pair[0])[1] if scored else None


def _is_data(layout: _Layout, above: list[list[str]]) -> bool:
    """Whether a row with the word "text" in it is only a row, under a header that is fuller."""
    full = any(len(row) == len(layout.header) and all(row) for row in above)
    return full and _has_number(layout.header)


def _is_padded(lines: list[str], separator: str) -> bool:
    outside_quotes = re.sub(r'"[^"]*"', '""', "".join(lines))
    after = set(re.findall(f"{re.escape(separator)}(.)", outside_quotes))
    return " " in after and after <= {" ", '"', "\r"}
