"""The text that a reader of a web page sees."""

from collections.abc import Iterable, Iterator

from vocabframe.corpus.formats.plain import read_document
from vocabframe.corpus.reading import Reading
from vocabframe.errors import require

_HIDDEN = ["[hidden]", '[style*="display:none" i]', '[style*="display: none" i]']


def visible_text(blocks: Iterable[bytes], reading: Reading) -> Iterator[bytes]:
    """A page is parsed whole, so `reading` must allow no cut. A bad page gives nothing."""
    extract = require("resiliparse.extract.html2text", "html").extract_plain_text
    for page in read_document(blocks, reading):
        assert isinstance(page, bytes)
        text = extract(page.decode(), list_bullets=False, alt_texts=False, skip_elements=_HIDDEN)
        yield text.encode()
