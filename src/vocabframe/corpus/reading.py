"""The reading of one source: its record, and what `--on-error` does with a bad document."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from vocabframe.corpus import batches
from vocabframe.corpus.batches import Labelled, Part, Piece, as_texts
from vocabframe.corpus.manifest import SourceRecord, check_weight
from vocabframe.corpus.sources import Source
from vocabframe.errors import CorpusError, Flag, Place
from vocabframe.native.count import Cut
from vocabframe.settings import ReadConfig
from vocabframe.text.hashing import buffers

_REPLACEMENT = "\ufffd"


@dataclass
class Reading:
    record: SourceRecord
    config: ReadConfig
    cut: Cut | None = None  # None where documents must stay whole
    source: Source | None = None  # None for documents in memory
    # As in `Corpus`:
    carried: tuple[str, ...] | None = None
    earlier: ReadConfig | None = None
    chat: str | bool = False
    every_row: bool = False  # a row without a text gives a null; without `carried`, all is carried
    # What is found as the source is read:
    encoding: str = "utf-8"
    unit: str = "line"  # what the numbers in messages count
    first_line: int = 1
    fields: tuple[str, ...] = ()
    count_field: str | None = None  # these two as the source spells them
    by: tuple[str, ...] = ()
    is_chat: bool = False
    untyped: tuple[str, ...] = ()  # carried columns that are text only as every cell is

    def __post_init__(self) -> None:
        self.keys = {key.name: key for key in self.source.keys} if self.source else {}
        self.recorded = self.source.recorded if self.source else None
        self.count_field = self.count_field or self.config.count_field
        self.by = self.by or self.config.by_fields
        self.asked = self.config.text_field or (self.recorded.fields if self.recorded else ())
        self.header_line = self.config.header_line or (self.recorded and self.recorded.header_line)
        self.carries = self.every_row or self.carried is not None

    @property
    def named_encoding(self) -> str | None:
        """A manifest has the byte order too, which `utf-16` leaves open."""
        is_open = self.config.encoding in (None, "utf-16", "utf-32")
        return self.recorded.encoding if self.recorded and is_open else self.config.encoding

    @property
    def beside(self) -> list[str]:
        """The fields that are named besides the text."""
        return [name for name in (self.count_field, *self.by, *(self.carried or ())) if name]

    def carried_among(self, names: Iterable[str]) -> list[str]:
        """The columns to carry, of a source with these."""
        if self.carried is not None or not self.every_row:
            return list(self.carried or ())
        return [name for name in names if name not in (*self.fields, *["tools"] * self.is_chat)]

    def period_for(self, name: str) -> str | None:
        return self.config.period if self.by[-1:] == (name,) else None

    @property
    def block(self) -> int:
        # No larger than a record may be, so that only records across blocks need measuring.
        return min(batches.BLOCK, self.config.max_record_size)

    def counted(self, piece: Piece) -> Piece:
        """Enter a piece in the record."""
        record = self.record
        texts = piece.texts if isinstance(piece, Labelled) else piece
        times = piece.labels.get("times") if isinstance(piece, Labelled) else None
        if isinstance(texts, Part):
            number = int(not texts.more)
        else:
            number = 1 if isinstance(texts, bytes) else len(texts) - texts.null_count
        record.texts += number
        record.documents += number if times is None else sum(times)
        if times:
            sizes = (
                [len(texts)] if isinstance(texts, bytes) else np.diff(buffers(texts)[1]).tolist()
            )
            record.weight += sum(n * (size or 1) for n, size in zip(times, sizes, strict=True))
            check_weight(record.weight)
        return piece

    def reject(self, line: int | None, problem: str, advice: str) -> None:
        """Stop at a bad document, or count it as skipped."""
        where = f"{self.unit} {line}: " if line else ""
        if self.config.on_error == "fail":
            place = Place(self.record.path, line, self.unit)
            skip = Flag("on_error", "skip")
            raise CorpusError(f"{place}: {problem}. {advice}, or pass {skip}.")
        self.record.skipped_documents += 1
        self.record.lines += [line] if line else []
        self.record.note("partial", where + problem)

    def reject_long(self, line: int | None, what: str = "record", hint: str = "") -> None:
        limit = self.config.max_record_size
        size = f"{limit >> 20} MiB" if limit % 2**20 == 0 else f"{limit:,} bytes"
        advice = f"Pass {Flag('per_line', True)}, raise" if what == "document" else "Raise"
        self.reject(
            line, f"one {what} is longer than {size}", f"{hint}{advice} {Flag('max_record_size')}"
        )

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
            self.reject(line, problem, f"Name its encoding, as in {Flag('encoding', 'cp1252')}")
            return None
        text = data.decode(errors="replace")
        self.replaced(line, text.count(_REPLACEMENT) - data.count(_REPLACEMENT.encode()), problem)
        return text.encode()

    def replaced(self, line: int, characters: int, problem: str) -> None:
        self.record.replacements += characters
        if self.record.lines[-1:] != [line]:
            self.record.lines.append(line)
        self.record.note("replaced", f"{self.unit} {line}: {problem}")


def line_ends(data: bytes) -> int:
    if len(data) < 2**13:
        return data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n")
    codes = np.frombuffer(data, np.uint8)  # several times as fast
    ends = codes == 10
    if b"\r" in data:
        ends |= (codes == 13) & np.append(~ends[1:], True)
    return int(np.count_nonzero(ends))


def is_utf8(data: bytes | pa.Array) -> bool:
    if isinstance(data, bytes) and data.isascii():
        return True
    try:
        (as_texts([data]) if isinstance(data, bytes) else data).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True
