"""CSV and TSV. Arrow parses the stretches that are flawless, and Python's `csv` the others."""

import codecs
import importlib.util
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice, takewhile
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from vocabframe.corpus.batches import Batch
from vocabframe.corpus.formats.layout import ONE_COLUMN, SAMPLE, Layout, Row, find_layout, is_number
from vocabframe.corpus.formats.plain import line_blocks
from vocabframe.corpus.formats.records import Item
from vocabframe.corpus.manifest import AS_TEXT
from vocabframe.corpus.open.streams import CutOffError
from vocabframe.corpus.reading import Reading, is_line_end, line_ends
from vocabframe.errors import Flag
from vocabframe.settings import ReadConfig

_DROPPED = "\udcff\udcfe\n"  # stands for a line that was too long
_QUOTED = re.compile(r'(?m)(?:^|\t)"[^"\t]*"(?:\t|\r?$)')
# An empty cell, or one with a tab or a line end. Excel quotes a comma too, even between tabs.
_RIGHTLY_QUOTED = re.compile(r'(?m)(?:^|\t)"(?:"|[^"]*[,\t\r\n])')
_DOUBT = (
    f"its quotes could be read in several ways. Pass {Flag('quoting', 'none')} if they are text, "
    f"{Flag('quoting', 'csv')} if they wrap cells, or {Flag('quoting', 'backslash')} if they are "
    'escaped as \\", as by Spark and R.'
)


def read_delimited(blocks: Iterable[bytes], reading: Reading) -> Iterator[Batch]:
    text, config = _Text(blocks, reading), reading.config
    stated = re.fullmatch(r'"?sep=([^"\r\n])"?\s*', "".join(text.sample()[0][:1]))
    text.skip_to(2 if stated else 1)
    has_title = not all(map(_is_blank, text.skip_to(reading.header_line or 1)))
    while blank := list(takewhile(_is_blank, text.sample()[0])):
        text.drop(blank)
    (top, is_all), is_tsv = text.sample(), reading.source.format(config) == "tsv"
    marks = config.delimiter or (stated and stated[1]) or f",;\t|{ONE_COLUMN}"
    marks = "\t" if is_tsv and len(marks) > 1 and "\t" in "".join(top) else marks
    dialects = {mark: _Dialect.of(top, mark, config) for mark in marks}
    samples = {mark: each.first_rows(top, is_all, text.line) for mark, each in dialects.items()}
    if layout := find_layout(samples, reading, has_title=has_title):
        is_quoted = _QUOTED.search("".join(text.skip_to(layout.start) or top[:1]))
        has_tabs = layout.delimiter in ("\t", ONE_COLUMN * is_tsv)
        is_open = has_tabs and not (config.quoting or is_quoted)  # tabs often come without quoting
        yield from layout.documents(_items(text, layout, dialects[layout.delimiter], is_open))
    if text.cut_off:
        raise text.cut_off


def _is_blank(line: str) -> bool:
    return not line.strip() or line == _DROPPED


class _Text:
    """The whole lines that are read and not yet parsed, the first of which is `line`."""

    def __init__(self, blocks: Iterable[bytes], reading: Reading) -> None:
        self._blocks = line_blocks(blocks, reading, _DROPPED.encode(errors="surrogateescape"))
        self._limit = reading.config.max_record_size
        self.data, self.line, self.has_ended = b"", 1, False
        self.cut_off: CutOffError | None = None  # belongs after the rows that came before it

    def read_on(self) -> None:
        """To twice as much, so that a long record is not parsed over and over."""
        parts, missing = [self.data], min(len(self.data), max(self._limit - len(self.data), 0))
        try:
            while missing >= 0:
                parts.append(next(self._blocks)[1])
                missing -= len(parts[-1])
        except StopIteration:
            self.has_ended = True
        except CutOffError as error:
            self.has_ended, self.cut_off = True, error
        self.data = b"".join(parts)

    def lines(self, start: int = 0, most: int | None = None) -> list[str]:
        file = io.BytesIO(self.data[start:])
        return list(islice(io.TextIOWrapper(file, "utf-8", "surrogateescape", newline=""), most))

    def sample(self, start: int = 0) -> tuple[list[str], bool]:
        """The first lines from that byte on, and whether they are all."""
        while not (self.has_ended or self.lines(start, SAMPLE + 1)[SAMPLE:] or self.data[2**24 :]):
            self.read_on()
        lines = self.lines(start, SAMPLE + 1)
        return lines[:SAMPLE], self.has_ended and len(lines) <= SAMPLE

    def drop(self, lines: list[str]) -> None:
        self.data = self.data[len("".join(lines).encode(errors="surrogateescape")) :]
        self.line += len(lines)

    def skip_to(self, line: int) -> list[str]:
        """Gives the last of the lines that were skipped."""
        skipped: list[str] = []
        while self.line < line and (lines := self.sample()[0][: line - self.line]):
            self.drop(skipped := lines)
        return skipped


@cache
def _csv(limit: int) -> Any:
    """Python's parser in a copy of our own, since its limit on a cell is the whole program's."""
    spec: Any = importlib.util.find_spec("_csv")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(min(limit, 2**31 - 1))
    return module


@dataclass(frozen=True)
class _Dialect:
    delimiter: str
    quoting: str
    is_padded: bool  # a space follows each delimiter
    limit: int  # of a record

    @classmethod
    def of(cls, top: list[str], delimiter: str, config: ReadConfig) -> "_Dialect":
        line = next((line for line in top if delimiter in line), "")
        is_spaced = line.count(delimiter) == line.count(f"{delimiter} ") > 0
        is_padded = is_spaced and not config.delimiter and config.header != "none"
        return cls(delimiter, config.quoting or "csv", is_padded, config.max_record_size)

    def first_rows(self, top: list[str], is_all: bool, line: int) -> list[Row]:
        """Only the layout rests on this lenient reading."""
        reader, rows, start = self.reader(top), [], 0
        for cells in reader:
            text = "".join(top[start : reader.line_num])
            if text != _DROPPED and "".join(cells).strip():
                rows.append(Row(line + start, line + reader.line_num - 1, cells, text))
            start = reader.line_num
        return rows if is_all else rows[:-1] or rows

    def reader(self, lines: Iterable[str], strict: bool = False) -> Any:
        options = {"delimiter": self.delimiter, "skipinitialspace": self.is_padded}
        if self.quoting == "backslash":
            lines, options["escapechar"] = _escaped(lines), "\\"
        parser, quote = _csv(self.limit if strict else 2**31), '"' * (self.quoting != "none")
        return parser.reader(lines, quotechar=quote or None, strict=strict, **options)

    def records(self, lines: list[str], is_all: bool) -> Iterator[tuple[list[str], Any]]:
        """Each record's lines and its cells; for a bad one, its first line and the parser's error.

        Unless these are all the lines, a last record whose quote is still open is left out.
        """
        start = 0
        while (first := start) < len(lines):
            reader = self.reader(map(lines.__getitem__, range(first, len(lines))), strict=True)
            try:
                for cells in reader:
                    yield lines[start : first + reader.line_num], cells
                    start = first + reader.line_num
            except _csv(self.limit).Error as error:
                held = lines[start : first + reader.line_num]
                is_long = sum(map(len, held)) > self.limit
                if "end of data" in str(error) and not (is_all or is_long):
                    return
                yield held[:1], OverflowError() if is_long else error
                # What the open quote took in is read a line at a time, or each might take in the
                # rest. Its last line comes again, since that may begin a sound record.
                for line in held[1:-1]:
                    yield from self.records([line], True)
                start += max(len(held) - 1, 1)

    def at_once(self, data: bytes, width: int) -> tuple[pa.Table, Any, int, int] | None:
        """The whole records, each one's line, and all their bytes and lines. None at any flaw."""
        mark = "\x1f" if self.delimiter == ONE_COLUMN else self.delimiter
        is_odd = self.is_padded or not mark.isascii() or data.startswith(codecs.BOM_UTF8)
        if is_odd or (self.quoting == "backslash" and re.search(rb'\\["\\\r\n]', data)):
            return None
        codes, ends = np.frombuffer(data, np.uint8), np.flatnonzero(is_line_end(data)) + 1
        quotes = np.flatnonzero(codes == 34) if self.quoting != "none" else ends[:0]
        # Arrow lets anything stand before a quote that opens, and after one that closes.
        beside = codes.take(np.append(quotes[::2] - 1, quotes[1::2] + 1), mode="clip")
        lasts = np.flatnonzero(np.searchsorted(quotes, ends) % 2 == 0)  # the records' last lines
        if not len(lasts) or not np.isin(beside, [*b'"\r\n', ord(mark)]).all():
            return None
        starts, size = np.append(0, ends[lasts[:-1]]), int(ends[lasts[-1]])
        kinds = {str(at): pa.large_string() for at in range(width)}
        nulls = {"null_values": [""], "strings_can_be_null": True}
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(data)[:size],
                pyarrow.csv.ReadOptions(use_threads=False, block_size=size + 1, column_names=kinds),
                pyarrow.csv.ParseOptions(delimiter=mark, quote_char=bool(len(quotes)) and '"'),
                pyarrow.csv.ConvertOptions(**nulls, column_types=kinds),
            )
        except (pa.ArrowException, OverflowError):  # a row of another width, or a bad byte
            return None
        lines = np.append(0, lasts[:-1] + 1)[~np.isin(codes[starts], [*b"\r\n"])]
        is_sound = len(table) == len(lines) and np.diff(starts, append=size).max() <= self.limit
        return (table, lines, size, int(lasts[-1]) + 1) if is_sound else None


def _escaped(lines: Iterable[str]) -> Iterator[str]:
    """Python takes every backslash for an escape, where Spark and R leave most as they are."""
    is_quoted = False

    def escaped(found: re.Match[str]) -> str:
        nonlocal is_quoted
        is_quoted ^= found[0] == '"'
        is_escape = found[0] == '\\"' or (is_quoted and found[0] == "\\\\")
        return found[0] if is_escape else found[0].replace("\\", "\\\\")

    return (re.sub(r'\\["\\]?|"', escaped, line) for line in lines)


def _items(text: _Text, layout: Layout, dialect: _Dialect, is_open: bool) -> Iterator[Item]:
    """If the quoting `is_open`, the first quotes settle it."""
    reading, record, guess = layout.reading, layout.reading.record, None
    while True:
        if is_open and not guess and (quote := text.data.find(b'"')) >= 0:
            start = max(text.data.rfind(end, 0, quote) for end in (b"\n", b"\r")) + 1
            if not (guess := _guess_quoting(*text.sample(start), dialect, layout)):
                raise reading.error(_DOUBT, text.line + line_ends(text.data[:start]))
            if reading.recorded.quotes_are_text if reading.recorded else guess == "none":
                dialect, is_open, guess = replace(dialect, quoting="none"), False, None
                record.remark = "; ".join(filter(None, (AS_TEXT, record.remark)))
        if found := guess != "none" and dialect.at_once(text.data, layout.width):
            table, lines, size, line_count = found
            yield layout.item(table, lines + text.line)
            text.data, text.line = text.data[size:], text.line + line_count
        if not found or text.has_ended:
            yield from layout.items(_rows(text, layout, dialect, guess))
        if text.has_ended:
            return
        text.read_on()


def _rows(text: _Text, layout: Layout, dialect: _Dialect, guess: str | None) -> Iterator[Item]:
    """(line, its cells or else an error). Rows are held to any `guess` at their quoting."""
    lines, done, reading = text.lines(), 0, layout.reading
    may_doubt = not (reading.config.quoting or reading.recorded)
    for held, cells in dialect.records(lines, text.has_ended and not text.cut_off):
        line, done, is_bad = text.line + done, done + len(held), type(cells) is not list
        if may_doubt and (not _is_csv(held, cells) if guess else is_bad and '\\"' in held[0]):
            raise reading.error(_DOUBT, line)
        # Releases before 0.4 read a row with the other quoting, if only that could read it.
        is_text = is_bad or (guess == "none" and not any(_is_escaped(held, c) for c in cells))
        if guess and is_text and _are_rows(held, layout):
            yield from enumerate(replace(dialect, quoting="none").reader(held), line)
        elif _DROPPED not in held:
            yield line, cells
    text.drop(lines[:done])


def _guess_quoting(top: list[str], is_all: bool, dialect: _Dialect, layout: Layout) -> str | None:
    """csv if these lines are as a program that writes CSV leaves them, and else none.

    None in doubt: where CSV would need no quotes, or they take in what could be cells or rows.
    """
    records, is_known = list(dialect.records(top, is_all)), layout.reading.recorded
    if not all(_is_csv(held, cells) for held, cells in records):
        return "none" if is_known or '\\"' not in "".join(top) else None
    if is_known or any('"' in cell for _, cells in records for cell in cells):
        return "csv"
    records.append((top[sum(len(held) for held, _ in records) :], []))  # one that is unfinished
    for held, cells in records if layout.width > 1 else ():
        numbers = {tuple(map(is_number, each.rstrip("\r\n").split("\t"))) for each in held}
        is_suspect = len(cells) < layout.width or (held[1:] and len(numbers) == 1)
        if held and is_suspect and _are_rows(held, layout):
            return None
    return "csv" if _RIGHTLY_QUOTED.search("".join(top)) else None


def _are_rows(lines: list[str], layout: Layout) -> bool:
    """Whether, with quotes as text, each has all its cells."""
    return all(line.count(layout.delimiter) == layout.width - 1 for line in lines)


def _is_csv(held: list[str], cells: Any) -> bool:
    is_parsed = not isinstance(cells, Exception)
    return is_parsed and all(_is_escaped(held, cell) for cell in cells if '"' in cell)


def _is_escaped(held: list[str], cell: str) -> bool:
    """Whether it has quotes, which these lines write as CSV does."""
    return '"' in cell and '"{}"'.format(cell.replace('"', '""')) in "".join(held)
