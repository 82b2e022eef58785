"""A sheet of an Excel or OpenDocument workbook."""

from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

from vocabframe.corpus.batches import Batch
from vocabframe.corpus.formats.fields import match
from vocabframe.corpus.formats.layout import SAMPLE, Row, find_layout
from vocabframe.corpus.open.streams import DamagedError
from vocabframe.corpus.reading import Reading
from vocabframe.errors import Flag, require
from vocabframe.show.text import some


def read_workbook(file: IO[bytes], reading: Reading) -> Iterator[Batch]:
    fastexcel = require("fastexcel", "excel")
    try:
        sheet = _sheet(fastexcel.read_excel(file.read()), reading)
        columns = [column.to_pylist() for column in sheet.to_arrow().columns] if sheet else []
    except fastexcel.FastExcelError as error:
        problem = str(error).splitlines()[0]
        raise DamagedError(f"this is damaged, locked or no workbook ({problem})") from error
    rows = [[cell or "" for cell in row] for row in zip(*columns, strict=True)]
    filled = (Row(line, line, row) for line, row in enumerate(rows, 1) if "".join(row).strip())
    start = reading.header_line or 1
    top = list(islice((row for row in filled if row.line >= start), SAMPLE))
    has_title = any(map(any, rows[: start - 1]))
    if layout := find_layout({"": top}, reading, has_title=has_title):
        below = enumerate(rows[layout.start - 1 :], layout.start)
        yield from layout.documents(layout.items(below))


def _sheet(book: Any, reading: Reading) -> Any:
    """The one that was named, or else the only visible one that holds anything."""
    asked = reading.config.sheet
    names = [name for name in book.sheet_names if not asked or name == match(asked, [name])]
    loaded = (book.load_sheet(n, header_row=None, skip_rows=0, dtypes="string") for n in names)
    sheets = [each for each in loaded if asked or (each.height and each.visible == "visible")]
    if len(sheets) > 1 or not names:
        problem = f"no sheet named {asked!r}" if asked else "several sheets"
        known = some(book.sheet_names, 30)
        raise reading.error(f"it has {problem}. Pass {Flag('sheet')} with one of: {known}.")
    return sheets[0] if sheets else None
