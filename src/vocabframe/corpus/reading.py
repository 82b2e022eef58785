"""The reading of one source: its record, and what `--on-error` does with a bad document."""

import re
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pyarrow as pa

from vocabframe.config import ReadConfig
from vocabframe.corpus import batches
from vocabframe.corpus.batches import Cut, Part, Piece, Repeated, as_texts
from vocabframe.corpus.manifest import SourceRecord, check_weight
from vocabframe.display import quote
from vocabframe.errors import CorpusError
from vocabframe.hashing import buffers

_REPLACEMENT = "\ufffd"
# Also as pandas and R write whole numbers. "1.000" and "1,000" are one thing here, another there.
_WHOLE = re.compile(r"\+?[0-9]{1,30}(?:\.00?|(?:\.[0-9]+)?[eE]\+?[0-9]{1,2})?")


@dataclass
class Reading:
    record: SourceRecord
    config: ReadConfig
    cut: Cut | None = None  # None where documents must stay whole
    encoding: str = "utf-8"
    unit: str = "line"  # what the numbers in messages count
    first_line: int = 1
    fields: tuple[str, ...] = ()  # once they are settled
    count_field: str | None = None

    @property
    def block(self) -> int:
        # No larger than a record may be, so that only records across blocks need measuring.
        return min(batches.BLOCK, self.config.max_record_size)

    def counted(self, piece: Piece) -> Piece:
        """Enter a piece in the record."""
        record = self.record
        if isinstance(piece, Repeated):
            texts, times = piece.texts, piece.times
            sizes = (
                [len(texts)] if isinstance(texts, bytes) else np.diff(buffers(texts)[1]).tolist()
            )
            record.weight += sum(n * (size or 1) for n, size in zip(times, sizes, strict=True))
            check_weight(record.weight)
            record.texts += len(times)
            record.documents += sum(times)
            return piece
        if isinstance(piece, Part):
            texts = int(not piece.more)
        else:
            texts = 1 if isinstance(piece, bytes) else len(piece)
        record.texts += texts
        record.documents += texts
        return piece

    def times(self, value: object, line: int) -> int | None:
        """A row's count, or None for a row that is skipped."""
        number = value
        if isinstance(value, str) and _WHOLE.fullmatch(value.strip()):
            number = Decimal(value.strip())
        elif isinstance(value, np.number):
            number = value.item()
        if isinstance(number, float):  # above 2^53 it may have been rounded
            number = Decimal(number) if number <= 2**53 else None
        if isinstance(number, Decimal) and number.is_finite() and 0 <= number < 2**64:
            number = int(number) if number == int(number) else None
        if type(number) is int and 0 <= number < 2**64:
            return number
        shown = "missing" if value is None or value == "" else quote(str(value), 24)
        problem = f"{self.config.count_field} is {shown}, not a whole number from 0 to 2^64 - 1"
        self.reject(line, problem, "Check --count-field")
        return None

    def reject(self, line: int | None, problem: str, advice: str) -> None:
        """Stop at a bad document, or count it as skipped."""
        where = f"{self.unit} {line}: " if line else ""
        if self.config.on_error == "fail":
            raise CorpusError(
                f"{self.record.path}{', ' if line else ': '}{where}{problem}. "
                f"{advice}, or pass --on-error skip."
            )
        self.record.skipped_documents += 1
        self.record.lines += [line] if line else []
        self.record.note("partial", where + problem)

    def reject_long(self, line: int | None, what: str = "record", hint: str = "") -> None:
        limit = self.config.max_record_size
        size = f"{limit >> 20} MiB" if limit % 2**20 == 0 else f"{limit:,} bytes"
        advice = "Pass --per-line, raise" if what == "document" else "Raise"
        self.reject(line, f"one {what} is longer than {size}", f"{hint}{advice} --max-record-size")

    def checked(self, data: bytes, line: int) -> bytes | None:
        """Valid UTF-8, repaired if so asked, or None for a document that is skipped."""
        try:
            data.decode()
        except UnicodeDecodeError as error:
            if self.encoding == "utf-8":
                problem = f"byte 0x{data[error.start]:02X} is not UTF-8"
            else:
                problem = f"some bytes are not {self.encoding}"
        else:
            return data
        if self.config.on_error != "replace":
            self.reject(line, problem, "Name its encoding, as in --encoding cp1252")
            return None
        text = data.decode(errors="replace")
        self.replaced(line, text.count(_REPLACEMENT) - data.count(_REPLACEMENT.encode()), problem)
        return text.encode()

    def replaced(self, line: int, characters: int, problem: str) -> None:
        self.record.replacements += characters
        if self.record.lines[-1:] != [line]:
            self.record.lines.append(line)
        self.record.note("replaced", f"{self.unit} {line}: {problem}")


def line_ends(data: bytes, start: int = 0, end: int | None = None) -> int:
    if data.find(b"\r", start, end) >= 0:
        crlf = data.count(b"\r\n", start, end)
        return data.count(b"\n", start, end) + data.count(b"\r", start, end) - crlf
    if len(data) < 2**13 or start or end is not None:
        return data.count(b"\n", start, end)
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == 10))  # several times as fast


def is_utf8(data: bytes | pa.Array) -> bool:
    if isinstance(data, bytes) and data.isascii():
        return True
    try:
        (as_texts([data]) if isinstance(data, bytes) else data).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True
