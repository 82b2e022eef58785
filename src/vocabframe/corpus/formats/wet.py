"""Common Crawl's WET files: the text of each page, as a record of a WARC file."""

from collections.abc import Iterable, Iterator
from types import SimpleNamespace

from vocabframe.corpus.formats.records import Item
from vocabframe.corpus.open.encodings import detect, to_utf8
from vocabframe.corpus.open.streams import CutOffError, DamagedError, peek, slices
from vocabframe.corpus.reading import Reading


def read_wet(blocks: Iterable[bytes], reading: Reading) -> Iterator[Item]:
    """A page is a record with its `text`, and with its headers as further fields."""
    from warcio.archiveiterator import WARCIterator
    from warcio.exceptions import ArchiveLoadFailed

    reading.unit, reading.encoding = "record", detect(b"", reading.config.encoding)[0]
    head, blocks = peek(blocks, 5)
    if head not in (b"", b"WARC/"):
        raise DamagedError("this is damaged or not WET (it does not begin with WARC/)")
    # Small pieces and no waiting for more, so that a cut loses no page that came before it.
    pieces = slices(blocks, 2**16)
    file = SimpleNamespace(read=lambda _: next(pieces, b""))
    entries, number = WARCIterator(file, no_record_parse=True), 0
    try:
        for number, entry in enumerate(entries, 1):
            if entry.length is None:
                raise DamagedError(f"this is damaged or cut off: record {number} has no length")
            is_page, text = entry.rec_type == "conversion", None
            if is_page and entry.length <= reading.config.max_record_size:
                text = b"".join(to_utf8([entry.raw_stream.read()], reading.encoding, 0))
            fault = None
            try:
                entries.read_to_end()
            except CutOffError as error:  # belongs after this page, if that is whole
                fault = error
            if entry.raw_stream.limit:
                raise fault or CutOffError(f"record {number} is cut off")
            if entries.err_count:
                raise DamagedError(f"this is damaged: record {number} has the wrong length")
            if is_page and text is None:
                reading.reject_long(number)
            elif entry.rec_type != "warcinfo":  # any other kind of record is a null row
                yield number, {**dict(entry.rec_headers.headers), "text": text}
            if fault:
                raise fault
    except ArchiveLoadFailed:
        raise DamagedError(f"this is damaged: no record follows record {number}") from None
