"""The rows of a delimited file, under one way of quoting, in linear time and bounded memory."""

import re
from collections.abc import Iterable, Iterator

from vocabframe.corpus.formats.layout import ONE_COLUMN, Layout, is_number
from vocabframe.corpus.formats.plain import line_blocks
from vocabframe.corpus.open.streams import CutOffError
from vocabframe.corpus.reading import Reading, line_ends
from vocabframe.errors import CorpusError, Flag, Place

LOOK_LINES, LOOK_BYTES = 200, 2**22  # how far a guess looks ahead
LINE = re.compile(rb"[^\r\n]*+(?:\r\n?|\n)")
Row = tuple[int, list[bytes]]  # its line and its cells

_WIDEST = 100  # cells that one pattern takes at once
_QUOTED = rb'"[^"]*+(?:""[^"]*+)*+"'
_ESCAPED = re.compile(rb'"[^"]*+(?:""[^"]*+)++"')
_ADVICE = (
    "Pass ",
    Flag("quoting", "none"),
    " if quotes are text here, or ",
    Flag("quoting", "csv"),
    " if they wrap cells.",
)


class Lines:
    """`data` holds whole lines, each with its end, and `line` begins at `at`."""

    def __init__(self, blocks: Iterable[bytes], reading: Reading) -> None:
        self._blocks = line_blocks(blocks, reading)
        self._cut_off: CutOffError | None = None
        self._next = 1  # the line after the window
        self.data, self.at, self.line = b"", 0, 1
        self.dropped = 0  # the last line that was too long, and stands as a blank one

    def extend(self, size: int = 1) -> bool:
        """Forget what is before `at`, and add at least `size` bytes, or what is left."""
        parts = []
        try:
            while size > 0 and (found := next(self._blocks, None)):
                first, block = found
                if first > self._next:
                    parts.append(b" \n" * (first - self._next))
                    self.dropped = first - 1
                parts.append(block if block.endswith((b"\n", b"\r")) else block + b"\n")
                self._next, size = first + line_ends(parts[-1]), size - len(block)
        except CutOffError as error:  # belongs after the rows that came before it
            self._cut_off = error
        if parts:
            self.data, self.at = b"".join([memoryview(self.data)[self.at :], *parts]), 0
        return bool(parts)

    def has_more(self) -> bool:
        if self.at < len(self.data) or self.extend():
            return True
        if self._cut_off:
            raise self._cut_off
        return False

    def take(self) -> bytes:
        found = LINE.match(self.data, self.at) if self.has_more() else None
        self.at, self.line = found.end() if found else self.at, self.line + 1
        return found[0] if found else b""

    def ahead(self) -> list[bytes]:
        """The next lines, which stay to be taken."""
        lines: list[bytes] = []
        size = 0
        while len(lines) < LOOK_LINES and (size < LOOK_BYTES or len(lines) < 5):
            if not (found := LINE.match(self.data, self.at + size)):
                if not self.extend(size + 1):
                    break
                continue
            lines.append(found[0])
            size += len(found[0])
        return lines


def _unquoted(cells: Iterable[bytes]) -> list[bytes]:
    return [cell[1:-1].replace(b'""', b'"') if cell[:1] == b'"' else cell for cell in cells]


class Rows:
    def __init__(self, lines: Lines, layout: Layout, reading: Reading) -> None:
        self._lines, self._layout, self._reading = lines, layout, reading
        self._delimiter, self._width = layout.delimiter.encode(), len(layout.header)
        self._limit = reading.config.max_record_size
        self._guessed = reading.config.quoting is None
        self._quoting = layout.quoting  # None until the first quote settles it
        self._proven = False  # a cell had lines that are no rows, as only CSV has
        self._unclosed_before = 0  # a quote that is open before this line is never closed

        mark, pad = re.escape(self._delimiter), b" *+" if layout.padded else b""
        bare = rb"[^%b\r\n]" % mark if len(self._delimiter) == 1 else rb"(?:(?!%b)[^\r\n])" % mark
        then = b"(?!)" if layout.delimiter == ONE_COLUMN else mark
        # The last quote may be missing here, so that a match shows how far an open cell runs.
        cell = rb"%b(%b?|%b*+)" % (pad, _QUOTED, bare)
        self._cells = re.compile(mark + cell)
        self._record = re.compile(rb"%b(?:%b%b)*+" % (cell, then, cell))
        # As a program that writes CSV leaves a row: no quote but in a quoted cell.
        cell = rb"%b(%b|%b*+)" % (pad, _QUOTED, bare.replace(b"\\r\\n]", b'\\r\\n"]'))
        self._strict = re.compile(rb"%b(?:%b%b)*+(?:\r\n?|\n|\Z)" % (cell, then, cell))
        self._full = re.compile(then.join([cell] * min(self._width, _WIDEST)) + rb"(?:\r\n?|\n)")

    def __iter__(self) -> Iterator[Row]:
        lines, opened = self._lines, False
        while lines.has_more():
            if not opened:
                yield from self._rows_without_quotes()
                if lines.at == len(lines.data):
                    continue
            self._quoting = self._quoting or self._settle()
            if self._quoting == "csv":
                yield from self._quoted_row()
                yield from self._full_rows()
            else:
                line, cells = lines.line, self._split(lines.take().rstrip(b"\r\n"))
                opened = self._check_unquoted(line, cells, opened)
                yield line, cells

    def _rows_without_quotes(self) -> Iterator[Row]:
        lines, data = self._lines, self._lines.data
        end = len(data)
        if self._layout.quoting != "none" and (quote := data.find(b'"', lines.at)) >= 0:
            end = max(data.rfind(b"\n", lines.at, quote) + 1, lines.at)  # the start of its line
            end = max(data.rfind(b"\r", end, quote) + 1, end)
        while lines.at < end:
            # A little at a time, since each line of a list costs far more than its bytes.
            stop = LINE.match(data, min(lines.at + 2**16, end - 1))
            plain = data[lines.at : stop.end() if stop else end]
            first, lines.at = lines.line, lines.at + len(plain)
            lines.line += line_ends(plain)
            yield from enumerate(map(self._split, plain.splitlines()), first)

    def _split(self, line: bytes) -> list[bytes]:
        cells = line.split(self._delimiter)
        return [cell.lstrip(b" ") for cell in cells] if self._layout.padded else cells

    def _settle(self) -> str:
        """csv if the rows from the first quote on are as a program that writes CSV leaves them."""
        lines, size = self._lines, 0
        for _ in range(LOOK_LINES):
            if size > LOOK_BYTES or (lines.at + size == len(lines.data) and not lines.extend()):
                break
            self._end_of_record(size)
            if not (found := self._strict.match(lines.data, lines.at + size)):
                return "none"
            size = found.end() - lines.at
        return "csv"

    def _end_of_record(self, offset: int = 0) -> int:
        """Where the cells from `offset` on end. At the window's end, a quote is still open."""
        lines, limit = self._lines, self._limit
        while True:
            found = self._record.match(lines.data, lines.at + offset)
            size = found.end() - found.start() if found else 0
            is_open = lines.at + offset + size == len(lines.data)
            if not is_open or size > limit or not lines.extend(min(size, limit + 1 - size)):
                return lines.at + offset + size

    def _full_rows(self) -> Iterator[Row]:
        """What `_quoted_row` would give, with one match each, while the rows are flawless."""
        lines, data = self._lines, self._lines.data
        if self._width > _WIDEST or lines.line < max(self._unclosed_before, lines.dropped):
            return
        while (found := self._full.match(data, lines.at)) and len(row := found[0]) <= self._limit:
            line, cells, ends = lines.line, found.groups(), line_ends(row)
            lines.at, lines.line = found.end(), line + ends
            if ends > 1 and self._guessed and not self._proven:
                self._check_swallowing(line, row, several=True)
            yield line, _unquoted(cells)

    def _quoted_row(self) -> Iterator[Row]:
        lines, line = self._lines, self._lines.line
        if line < self._unclosed_before:  # it is enough to look at one line
            own = LINE.match(lines.data, lines.at)
            stop = own.end() if own else lines.at
            found = self._record.match(lines.data, lines.at, stop)
            if found and found.end() == stop:
                return self._reject(0)
        end = self._end_of_record()
        size = end - lines.at
        if lines.data[end : end + 1] not in (b"\r", b"\n") or size > self._limit:
            self._unclosed_before = max(
                self._unclosed_before, line + line_ends(lines.data, lines.at, end)
            )
            return self._reject(size)
        record = lines.data[lines.at : end]
        inner = line_ends(record)
        lines.at = end + 1 + lines.data.startswith(b"\r\n", end)
        lines.line += 1 + inner
        cells = self._cells.findall(self._delimiter + record)
        if self._guessed and self._layout.loose and not self._strict.match(record):
            raise self._contradiction(line, "earlier cells were quoted, but this quote is bare")
        if self._guessed and not self._proven and (inner or len(cells) < self._width):
            self._check_swallowing(line, record, several=inner > 0)
        if not line < lines.dropped < lines.line:  # else it was rejected for that line
            yield line, _unquoted(cells)

    def _reject(self, size: int) -> None:
        line, problem = self._lines.line, "a quoted cell is not closed where it should be"
        if self._guessed and self._layout.loose:
            raise self._contradiction(line, f"earlier cells were quoted, but {problem}")
        if size > self._limit:
            self._reading.reject_long(
                line, hint=("If a quote was left open, pass ", Flag("quoting", "none"), ". ")
            )
        else:
            advice = (
                "Double the quotes inside it, pass ",
                Flag("quoting", "none"),
                " if they are text",
            )
            self._reading.reject(line, problem, advice)
        self._lines.take()

    def _check_swallowing(self, line: int, record: bytes, *, several: bool) -> None:
        """`several` says that the record has more than one line."""
        enough = record.count(self._delimiter) >= (self._width - 1) * (1 + several)
        if enough and self._is_whole_rows(record):
            what = "lines that are whole rows" if several else "the cell beside it"
            raise self._contradiction(line, f"a quoted cell swallows {what}")
        self._proven = several and not self._layout.loose

    def _is_whole_rows(self, record: bytes) -> bool:
        """Whether, with quotes as text, each line has all its cells, and numbers in like places."""
        if self._width < 2 or (not self._layout.loose and self._delimiter + b" " in record):
            return False  # a comma before a space is prose
        shapes = set()
        for found in re.finditer(rb"[^\r\n]+", record):
            cells = found[0].split(self._delimiter)
            shapes.add(tuple(is_number(cell.decode(errors="replace")) for cell in cells))
            if len(cells) != self._width or len(shapes) > 1:
                return False
        return True

    def _check_unquoted(self, line: int, cells: list[bytes], opened: bool) -> bool:
        """Whether a cell might go on in the next line, were quotes not text."""
        quoted = [cell for cell in cells if cell.startswith(b'"')]
        if not quoted and not any(map(bytes.strip, cells)):
            return opened
        ragged = len(cells) != self._width and bool(quoted or opened)
        if ragged or any(map(_ESCAPED.fullmatch, quoted)):
            raise self._contradiction(line, "some quotes in this file are text, but not these")
        return any(cell.count(b'"') % 2 for cell in quoted)

    def _contradiction(self, line: int, problem: str) -> CorpusError:
        return CorpusError(Place(self._reading.record.path, line), f": {problem}. ", _ADVICE)
