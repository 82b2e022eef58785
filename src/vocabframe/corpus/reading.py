"""The reading of one source: its record, and what `--on-error` does with a bad document."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from vocabframe.corpus import batches
from vocabframe.corpus.batches import Batch, as_texts
from vocabframe.corpus.manifest import SourceRecord, check_weight
from vocabframe.corpus.sources import Source
from vocabframe.errors import CorpusError, Flag, Place
from vocabframe.native.count import Cut
from vocabframe.settings import ReadConfig
from vocabframe.text.hashing import buffers

_ITEMS = 1000  # of lists, looked at to tell tokens from documents


@dataclass
class Reading:
    source: Source
    config: ReadConfig
    cut: Cut | None = None  # None where documents must stay whole
    # As in `Corpus`:
    carried: tuple[str, ...] | None = None
    earlier: ReadConfig | None = None
    chat: str | bool = False
    every_row: bool = False  # a row without a text gives a null; without `carried`, all is carried

    def __post_init__(self) -> None:
        config, self.recorded = self.config, self.source.recorded
        self.record = SourceRecord(self.source.path)
        self.keys = {key.name: key for key in self.source.keys}
        self.asked = config.text_field or (self.recorded.fields if self.recorded else ())
        self.header_line = config.header_line or (self.recorded and self.recorded.header_line)
        self.carries = self.every_row or self.carried is not None
        # No larger than a record may be, so that only records across blocks need measuring.
        self.block = min(batches.BLOCK, config.max_record_size)
        # The rest is found as the source is read.
        self.encoding, self.is_chat = "utf-8", False
        self.unit = "line"  # what the numbers in messages count
        self.row = 0  # the index of the next record
        self.fields: tuple[str, ...] = ()  # these three as the source spells them
        self.count_field, self.by = config.count_field, config.by_fields
        self._items: dict[str, list[bool]] = {}  # by field, whether each has several words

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

    def batch(self, texts: pa.Array, times: Any, groups: Any, rows: Any, lines: Any) -> Batch:
        """With those of the labels that were asked for."""
        return Batch(
            texts,
            times=np.asarray(times, np.uint64) if self.count_field else None,
            groups=pl.Series(groups, dtype=pl.String).to_arrow() if self.by else None,
            rows=np.asarray(rows, np.uint64) if self.carries else None,
            lines=np.asarray(lines, np.uint64) if self.carries else None,
            is_chat=self.is_chat,
        )

    def counted(self, batch: Batch) -> Batch:
        """Enter a batch in the record."""
        record, number = self.record, len(batch.texts) - batch.texts.null_count - batch.more
        record.texts += number
        record.documents += number if batch.times is None else sum(times := batch.times.tolist())
        if batch.times is not None:
            sizes = np.diff(buffers(batch.texts)[1]).tolist()
            record.weight += sum(n * (size or 1) for n, size in zip(times, sizes, strict=True))
            check_weight(record.weight)
        return batch

    def see_items(self, field: str, items: Iterable[Any]) -> None:
        """The items of a plain list, each of which is about to become a document."""
        if len(seen := self._items.setdefault(field, [])) < _ITEMS:
            seen += [len(item.split(None, 1)) > 1 for item in items if isinstance(item, str)]
            if len(seen) >= _ITEMS:
                self.check_items([field])

    def check_items(self, fields: Iterable[str] = ()) -> None:
        is_meant = self.recorded or any(name.endswith("[]") for name in self.asked)
        for field in () if is_meant else fields or self._items:
            if 10 * sum(seen := self._items[field]) < len(seen):  # tokens may hold a few phrases
                raise self.error(
                    f"{field or 'each record'} is a list whose items have no blanks. If they are "
                    f"tokens, give them to {Flag('records')} in place of a source. If each is a "
                    f"document, pass {Flag('text_field', f'{field}[]')}."
                )

    def error(self, words: str, line: int | None = None) -> CorpusError:
        return CorpusError(f"{Place(self.record.path, line, self.unit)}: {words}")

    def reject(self, line: int | None, problem: str, advice: str) -> None:
        """Stop at a bad document, or count it as skipped."""
        if self.config.on_error == "fail":
            raise self.error(f"{problem}. {advice}, or pass {Flag('on_error', 'skip')}.", line)
        self.record.skipped_documents += 1
        self.record.lines += [line] if line else []
        self.record.note("partial", f"{self.unit} {line}: {problem}" if line else problem)

    def reject_long(self, line: int | None, what: str = "record", advice: str = "Raise") -> None:
        limit, flag = self.config.max_record_size, Flag("max_record_size")
        size = f"{limit >> 20} MiB" if limit % 2**20 == 0 else f"{limit:,} bytes"
        self.reject(line, f"one {what} is longer than {size}", f"{advice} {flag}")

    def checked(self, text: bytes | str, line: int) -> bytes | None:
        """Valid UTF-8, repaired if so asked, or None for a document that is skipped."""
        try:
            if isinstance(text, str):
                return text.encode()
            text.decode()
            return text
        except UnicodeDecodeError as error:
            problem = f"byte 0x{error.object[error.start]:02X} is not UTF-8"
            problem = problem if self.encoding == "utf-8" else f"some bytes are not {self.encoding}"
            advice = f"Name its encoding, as in {Flag('encoding', 'cp1252')}"
            mended, own = error.object.decode(errors="replace"), error.object.count(b"\xef\xbf\xbd")
        except UnicodeEncodeError as error:
            problem = f"U+{ord(error.object[error.start]):04X} is half a surrogate pair"
            advice = f"Mend it, pass {Flag('on_error', 'replace')}"
            mended, own = without_surrogates(error.object), error.object.count("\ufffd")
        if self.config.on_error != "replace":
            self.reject(line, problem, advice)
            return None
        self.record.replacements += mended.count("\ufffd") - own
        self.record.lines += [] if self.record.lines[-1:] == [line] else [line]
        self.record.note("replaced", f"{self.unit} {line}: {problem}")
        return mended.encode()


def without_surrogates(text: str) -> str:
    return re.sub("[\ud800-\udfff]", "\ufffd", text)


def is_line_end(data: bytes) -> NDArray[np.bool_]:
    """For each byte, whether it is the last of an LF, a CRLF or a CR."""
    ends: NDArray[np.bool_] = (codes := np.frombuffer(data, np.uint8)) == 10
    return ends | (codes == 13) & np.append(~ends[1:], True) if b"\r" in data else ends


def line_ends(data: bytes) -> int:
    if len(data) < 2**13:  # beyond which NumPy is several times as fast
        return data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n")
    return int(np.count_nonzero(is_line_end(data)))


def is_utf8(data: Any) -> bool:
    """Of bytes, or of an Arrow column."""
    is_raw = isinstance(data, (bytes, bytearray))
    try:
        if not (is_raw and data.isascii()):
            (as_texts([data]) if is_raw else data).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True
