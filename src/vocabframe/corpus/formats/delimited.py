"""CSV and TSV, as programs and spreadsheets write them."""

import importlib.util
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from vocabframe.corpus.batches import Piece
from vocabframe.corpus.formats.layout import (
    ONE_COLUMN,
    SAMPLE,
    Layout,
    Row,
    find_layout,
    has_row_names,
    is_number,
)
from vocabframe.corpus.formats.plain import line_blocks
from vocabframe.corpus.formats.rows import Cells, read_rows
from vocabframe.corpus.open.streams import look_ahead
from vocabframe.corpus.reading import Reading
from vocabframe.errors import CorpusError, Flag, Place

_DROPPED = "\ud801\n"  # stands for a line that was too long
_NEEDS_QUOTES = re.compile(r"\A\Z|[,\t\r\n]")  # Excel quotes a comma even between tabs


@cache
def _csv(limit: int) -> Any:
    """Python's parser in a copy of our own, since its limit on a cell is the whole program's."""
    spec: Any = importlib.util.find_spec("_csv")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(min(limit, 2**31 - 1))
    return module


def read_delimited(blocks: Iterable[bytes], reading: Reading, *, tabs: bool) -> Iterator[Piece]:
    config = reading.config
    lines: Iterator[str] = itertools.chain.from_iterable(_lines(blocks, reading))
    first, stated, has_title = 1, None, False
    for line in lines:
        stated = stated or (first == 1 and re.fullmatch(r'"?sep=([^"\r\n])"?\s*', line)) or None
        is_blank = not line.strip() or line == _DROPPED or bool(stated and first == 1)
        if first >= (reading.header_line or 0) and not is_blank:
            lines = itertools.chain([line], lines)
            break
        first, has_title = first + 1, has_title or not is_blank
    top, lines = look_ahead(lines, SAMPLE, _weight)
    marks = config.delimiter or (stated and stated[1]) or f",;\t|{ONE_COLUMN}"
    marks = "\t" if tabs and len(marks) > 1 and any("\t" in line for line in top) else marks
    samples = {mark: _sample(top, first, mark, reading) for mark in marks}
    if not (layout := find_layout(samples, reading, has_title=has_title)):
        return
    if has_row_names(layout.names, layout.rows, layout.delimiter):
        layout = replace(layout, names=["", *layout.names])
    quoting = config.quoting or "csv"
    header = "".join(top[: layout.start - first]) or top[0]
    if not config.quoting and layout.delimiter in ("\t", ONE_COLUMN * tabs):
        quoting = "csv" if re.search(r'(?m)(?:^|\t)"[^"\t]*"(?:\t|\r?$)', header) else ""
    lines = itertools.islice(lines, layout.start - first, None)
    parser = _Parser(layout, reading, _is_padded(top, layout.delimiter, reading))
    yield from read_rows(layout, parser.rows(lines, layout.start, quoting), reading)


def _lines(blocks: Iterable[bytes], reading: Reading) -> Iterator[list[str]]:
    expected = 1
    for first, block in line_blocks(blocks, reading):
        lines = io.StringIO(block.decode(errors="surrogateescape"), newline="").readlines()
        yield [_DROPPED] * (first - expected) + lines
        expected = first + len(lines)


def _weight(line: str) -> int:
    """Long lines fill a sample sooner."""
    return min(1 + len(line) // 2**14, SAMPLE // 5)


def _is_cut(top: list[str]) -> bool:
    return sum(map(_weight, top)) >= SAMPLE


def _is_padded(top: list[str], delimiter: str, reading: Reading) -> bool:
    """Whether a space follows every delimiter of the first row that has one."""
    line = next((line for line in top if delimiter in line), "")
    is_spaced = line.count(delimiter) == line.count(f"{delimiter} ") > 0
    return is_spaced and not reading.config.delimiter and reading.config.header != "none"


def _sample(top: list[str], first: int, delimiter: str, reading: Reading) -> list[Row]:
    """Only the layout rests on this lenient reading."""
    padded, quoting = _is_padded(top, delimiter, reading), reading.config.quoting or "csv"
    reader, rows, start = _reader(top, delimiter, quoting, padded, 2**31), [], 0
    for cells in reader:
        text, last = "".join(top[start : reader.line_num]), first + reader.line_num - 1
        if "".join(cells).strip() and text != _DROPPED:
            rows.append(Row(first + start, last, cells, text))
        start = reader.line_num
    return rows[:-1] if rows[1:] and _is_cut(top) else rows


def _reader(
    lines: Iterable[str], delimiter: str, quoting: str, padded: bool, limit: int, **options: Any
) -> Any:
    if quoting == "backslash":
        lines, options["escapechar"] = _escaped(lines), "\\"
    quote = None if quoting == "none" else '"'
    options |= {"delimiter": delimiter, "quotechar": quote, "skipinitialspace": padded}
    return _csv(limit).reader(lines, **options)


def _escaped(lines: Iterable[str]) -> Iterator[str]:
    """Python takes every backslash for an escape, where Spark and R leave most as they are."""
    is_quoted = False

    def escaped(found: re.Match[str]) -> str:
        nonlocal is_quoted
        is_quoted ^= found[0] == '"'
        is_escape = found[0] == '\\"' or (is_quoted and found[0] == "\\\\")
        return found[0] if is_escape else found[0].replace("\\", "\\\\")

    return (re.sub(r'\\["\\]?|"', escaped, line) for line in lines)


class _Parser:
    def __init__(self, layout: Layout, reading: Reading, padded: bool) -> None:
        self._width, self._delimiter = len(layout.names), layout.delimiter
        self._reading, self._padded, self._limit = reading, padded, reading.config.max_record_size

    def rows(self, lines: Iterator[str], line: int, quoting: str) -> Iterator[Cells]:
        """Tabs often come without quoting. If that is open, the first quotes settle it."""
        is_guess = not quoting
        for text in lines if is_guess else ():
            if '"' in text:
                top, lines = look_ahead(itertools.chain([text], lines), SAMPLE, _weight)
                quoting = self._settle(top, line)
                break
            if text != _DROPPED:
                yield line, text.rstrip("\r\n").split(self._delimiter)
            line += 1
        yield from self._parsed(lines, line, quoting, is_guess and quoting == "csv")

    def _records(self, lines: Iterable[str], quoting: str) -> Iterator[tuple[list[str], Any]]:
        """Each record's lines, with its cells or else the parser's error.

        After an error in several lines the last comes again, since it may begin a sound record.
        """
        while True:
            ahead, lines = itertools.tee(lines)
            reader = _reader(
                ahead, self._delimiter, quoting, self._padded, self._limit, strict=True
            )
            done = 0
            try:
                for cells in reader:
                    yield list(itertools.islice(lines, reader.line_num - done)), cells
                    done = reader.line_num
                return
            except _csv(self._limit).Error as error:
                held = list(itertools.islice(itertools.tee(lines)[1], reader.line_num - done))
                list(itertools.islice(lines, max(len(held) - 1, 1)))
                yield held, error

    def _parsed(
        self, lines: Iterable[str], line: int, quoting: str, is_guess: bool
    ) -> Iterator[Cells]:
        reading, as_text = self._reading, Flag("quoting", "none")
        may_doubt = not (reading.config.quoting or reading.recorded)
        for held, cells in self._records(lines, quoting):
            if not isinstance(cells, Exception):
                if is_guess and may_doubt and self._has_bare_quote(held, cells):
                    raise self._doubt(line, "this row has a quote as text, unlike those above")
                if _DROPPED not in held:
                    yield line, cells
                line += len(held)
                continue
            if may_doubt and (is_guess or '\\"' in "".join(held)):
                raise self._doubt(line, "this row is not quoted as CSV is")
            if is_guess:  # as it was read for a stored result
                yield line, held[0].rstrip("\r\n").split(self._delimiter)
            elif "limit" in str(cells):
                reading.reject_long(line, hint=f"If a quote was left open, pass {as_text}. ")
            else:
                advice = f"Double the quotes inside it, pass {as_text} if they are text"
                reading.reject(line, "a quoted cell is not closed where it should be", advice)
            # What the open quote took in is read a line at a time, or each might take in the rest.
            for number, text in enumerate(held[1:-1], line + 1):
                yield from self._parsed([text], number, quoting, is_guess)
            line += max(len(held) - 1, 1)

    def _settle(self, top: list[str], line: int) -> str:
        """csv if these lines are as a program that writes CSV leaves them, and else none."""
        doubt, needs_quotes, is_proven = "", False, False
        for held, cells in self._records(top, "csv"):
            text, tabs = "".join(held), {each.count(self._delimiter) for each in held}
            is_whole = tabs == {self._width - 1}  # with quotes as text, each line is a row
            if _is_cut(top) and isinstance(cells, Exception) and "end of data" in str(cells):
                needs_quotes |= not is_whole or self._width == 1  # the sample ends within it
                break
            if isinstance(cells, Exception) or self._has_bare_quote(held, cells):
                if re.search(r'(?s)(?:^|\t)".*\\"', text) and not self._reading.recorded:
                    raise self._doubt(line, "a backslash stands before a quote")
                return "none"
            if is_whole and len(cells) < self._width:
                return "none"
            is_proven |= any('"' in cell for cell in cells)  # as only CSV has it
            needs_quotes |= any(_NEEDS_QUOTES.search(c) and f'"{c}"' in text for c in cells)
            if is_whole and held[1:] and self._width > 1 and _are_alike(held):
                doubt = "a quoted cell from here on takes in whole rows"
        doubt = doubt or ("" if needs_quotes else "quotes stand where CSV needs none")
        if doubt and not (is_proven or self._reading.recorded):
            raise self._doubt(line, doubt)
        return "csv"

    @staticmethod
    def _has_bare_quote(held: list[str], cells: list[str]) -> bool:
        quoted = ('"{}"'.format(cell.replace('"', '""')) for cell in cells if '"' in cell)
        return any(cell not in "".join(held) for cell in quoted)

    def _doubt(self, line: int, problem: str) -> CorpusError:
        return CorpusError(
            f"{Place(self._reading.record.path, line)}: {problem}. Pass {Flag('quoting', 'none')} "
            f"if quotes are text, {Flag('quoting', 'csv')} if they wrap cells, or "
            f'{Flag("quoting", "backslash")} if they are escaped as \\", as by Spark and R.'
        )


def _are_alike(lines: list[str]) -> bool:
    """Whether they have numbers in the same places."""
    return len({tuple(map(is_number, line.rstrip("\r\n").split("\t"))) for line in lines}) == 1
