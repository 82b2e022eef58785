"""An even sample of a corpus's running text, in passages that no tokenizer has a say in."""

import heapq
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from vocabframe.corpus.reader import Corpus
from vocabframe.native.count import Cut

_GOLDEN = 0x9E3779B97F4A7C15  # its multiples spread evenly over any number of passages
_BEFORE_BLANKS = Cut(((frozenset(range(256)), frozenset(b" \n")),))
# After the last line end, or else before the last space, or else before the last character.
_CUTS = [re.compile(rb"(?s).*" + end) for end in (rb"\n(?=.)", rb"(?= )", rb"(?=[^\x80-\xBF])")]


@dataclass(frozen=True)
class Passages:
    texts: list[str]  # any first few of them are an even sample too
    corpus_bytes: int


def byte_count(texts: list[str]) -> int:
    return sum(len(text.encode()) for text in texts)


def sample_passages(
    corpus: Corpus,
    size: int,
    longest: int,
    seed: int = 0,
    advance: Callable[[int], None] | None = None,
) -> Passages:
    """Passages of up to `longest` bytes that fill `size` bytes. The corpus is read once."""
    kept: list[tuple[int, bytes]] = []  # a heap, with the first to go on top
    total = held = 0
    for number, passage in enumerate(_passages(corpus, longest, advance), seed * 2**32 + 1):
        total += len(passage)
        key = -(number * _GOLDEN % 2**64)
        if held < size or key > kept[0][0]:
            heapq.heappush(kept, (key, passage))
            held += len(passage)
            while held - len(kept[0][1]) >= size:
                held -= len(heapq.heappop(kept)[1])
    return Passages([passage.decode() for _, passage in sorted(kept, reverse=True)], total)


def _passages(
    corpus: Corpus, longest: int, advance: Callable[[int], None] | None
) -> Iterator[bytes]:
    """Joined, they give the documents. None is empty, or spans two."""
    rest = b""  # of a document that goes on in the next batch
    for batch in corpus.batches(_BEFORE_BLANKS, advance):
        for document in batch.texts.to_pylist():
            text, start = rest + document.encode(), 0
            while len(text) - start > longest:
                tries = (
                    cut.match(text, start + longest // 2, start + longest + 1) for cut in _CUTS
                )
                end = next(filter(None, tries)).end()
                yield text[start:end]
                start = end
            rest = text[start:] if batch.more else b""
            if text and not batch.more:
                yield text[start:]
