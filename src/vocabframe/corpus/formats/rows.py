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
_QUOTE = re.compile(b'"')
_ESCAPED = re.compile(rb'"[^"]*+(?:""[^"]*+)++"')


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
        self._guessed = layout.quoting is None
        self._quoting = layout.quoting  # None until the first quote settles it
        self._proven = False  # a quoted cell has doubled quotes, as only CSV has
        self._unclosed_before = 0  # a quote that is open before this line is never closed

        mark, pad = re.escape(self._delimiter), b" *+" if layout.padded else b""
        bare = rb"[^%b\r\n]" % mark if len(self._delimiter) == 1 else rb"(?:(?!%b)[^\r\n])" % mark
        then = b"(?!)" if layout.delimiter == ONE_COLUMN else mark
        # The last quote may be missing here, so that a match shows how far an open cell runs.
        cell = rb"%b(%b?|%b*+)" % (pad, _QUOTED, bare)
        # Where quotes are text, only a cell that CSV might read otherwise needs a look.
        refused = rb'[^"\r\n]*+"(?!["\r\n]|%b)' % mark
        self._opening = re.compile(rb'"(?<![^\r\n\t%b]")(?!%b)' % (pad[:1], refused))
        self._cells = re.compile(mark + cell)
        self._record = re.compile(rb"%b(?:%b%b)*+" % (cell, then, cell))
        # As a program that writes CSV leaves a row: no quote but in a quoted cell.
        cell = rb"%b(%b|%b*+)" % (pad, _QUOTED, bare.replace(b"\\r\\n]", b'\\r\\n"]'))
        self._strict = re.compile(rb"%b(?:%b%b)*+(?:\r\n?|\n|\Z)" % (cell, then, cell))
        self._full = re.compile(then.join([cell] * min(self._width, _WIDEST)) + rb"(?:\r\n?|\n)")

    def __iter__(self) -> Iterator[Row]:
        lines = self._lines
        while lines.has_more():
            yield from self._plain_rows()
            if lines.at < len(lines.data):  # at a quote
                self._quoting = self._quoting or self._settle()
                yield from self._row_with_quotes()
                if self._quoting == "csv":
                    yield from self._full_rows()

    def _plain_rows(self) -> Iterator[Row]:
        lines, data = self._lines, self._lines.data
        end = len(data)
        marks = self._opening if self._quoting == "none" else _QUOTE
        if self._layout.quoting != "none" and (found := marks.search(data, lines.at)):
            quote = found.start()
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
            self._proven = self._proven or bool(_ESCAPED.search(found[0]))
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
        """What `_row_with_quotes` would give, with one match each, while the rows are flawless."""
        lines, data = self._lines, self._lines.data
        if self._width > _WIDEST or lines.line < max(self._unclosed_before, lines.dropped):
            return
        while (found := self._full.match(data, lines.at)) and len(row := found[0]) <= self._limit:
            line, cells, ends = lines.line, found.groups(), line_ends(row)
            lines.at, lines.line = found.end(), line + ends
            if ends > 1 and self._guessed:
                self._check_swallowing(line, row)
            yield line, _unquoted(cells)

    def _row_with_quotes(self) -> Iterator[Row]:
        """Where the quoting was guessed, a row that only the other one can read is read so."""
        lines, line = self._lines, self._lines.line
        size, is_closed = self._measure()
        record = lines.data[lines.at : lines.at + size] if is_closed else b""
        cells = self._cells.findall(self._delimiter + record)
        as_text = False
        if self._guessed and not is_closed:
            own = LINE.match(lines.data, lines.at)
            as_text = own is not None and self._is_whole_rows(own[0])
        elif self._guessed and self._quoting == "none":
            as_text = self._is_whole_rows(record) and not any(map(_ESCAPED.fullmatch, cells))
        elif self._guessed and (line_ends(record) or len(cells) < self._width):
            self._check_swallowing(line, record)
        if self._quoting == "csv":
            is_odd = as_text or (is_closed and not self._strict.match(record))
        else:
            is_odd = not as_text and cells != _unquoted(cells)
        if self._guessed and is_odd:
            self._reading.record.notice = "mixed_quotes"
        if as_text:
            yield line, self._split(lines.take().rstrip(b"\r\n"))
        elif not is_closed:
            self._reject(size)
        else:
            lines.at += size + 1 + lines.data.startswith(b"\r\n", lines.at + size)
            lines.line += 1 + line_ends(record)
            if not line < lines.dropped < lines.line:  # else it was rejected for that line
                yield line, _unquoted(cells)

    def _measure(self) -> tuple[int, bool]:
        """The size of the next record as CSV, and whether its quotes close where they should."""
        lines = self._lines
        if lines.line < self._unclosed_before:  # it is enough to look at one line
            own = LINE.match(lines.data, lines.at)
            stop = own.end() if own else lines.at
            found = self._record.match(lines.data, lines.at, stop)
            if found and found.end() == stop:
                return 0, False
        end = self._end_of_record()
        size = end - lines.at
        if lines.data[end : end + 1] in (b"\r", b"\n") and size <= self._limit:
            return size, True
        last = lines.line + line_ends(lines.data, lines.at, end)
        self._unclosed_before = max(self._unclosed_before, last)
        return size, False

    def _reject(self, size: int) -> None:
        line, as_text = self._lines.line, Flag("quoting", "none")
        if size > self._limit:
            self._reading.reject_long(line, hint=f"If a quote was left open, pass {as_text}. ")
        else:
            advice = f"Double the quotes inside it, pass {as_text} if they are text"
            self._reading.reject(line, "a quoted cell is not closed where it should be", advice)
        self._lines.take()

    def _check_swallowing(self, line: int, record: bytes) -> None:
        """Stop if, with quotes as text, the lines are whole rows with numbers in like places."""
        if self._proven or self._width == 1 or not self._is_whole_rows(record):
            return
        rows = (each[0].decode(errors="replace") for each in re.finditer(rb"[^\r\n]+", record))
        if len({tuple(map(is_number, row.split("\t"))) for row in rows}) == 1:
            raise CorpusError(
                f"{Place(self._reading.record.path, line)}: a quoted cell swallows the cell "
                f"beside it, or lines that are whole rows. Pass {Flag('quoting', 'none')} if "
                f"quotes are text here, or {Flag('quoting', 'csv')} if they wrap cells."
            )

    def _is_whole_rows(self, record: bytes) -> bool:
        """Whether, with quotes as text, each line has all its cells."""
        lines = re.finditer(rb"[^\r\n]+", record)
        return all(line[0].count(self._delimiter) == self._width - 1 for line in lines)
