"""Continue BPE's training from the tokens that the tokenizer gives today.

New merges rank after all the old ones, so they only ever join whole old tokens.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vocabframe.learners.merging import Merge, learn_merges
from vocabframe.methods.grow.words import Ids, Joints, fallback_bytes
from vocabframe.native.encode import Rows
from vocabframe.native.merge import Words
from vocabframe.text.scripts import script_class
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.spelling import BYTE_OF_CHARACTER, FALLBACK_BYTES

_NEUTRAL = r"[\p{Script=Common}\p{Script=Inherited}\p{Unassigned}]"


@dataclass(frozen=True)
class NewToken:
    text: str
    sides: tuple[str, str] | None  # those that its merge joins, if it has one
    parts: tuple[int, ...]  # the old tokens that it was spelled with
    saved: int  # the tokens that it took off the corpus when it came in
    reason: str = "merge"
    score: float | None = None  # in a Unigram


def learn(
    spec: TokenizerSpec,
    words: Rows,
    numbers: pl.DataFrame,
    add: int,
    min_count: int,
    holds: Callable[[bytes], bool] | None,
) -> list[NewToken]:
    """Up to `add` tokens that `holds` accepts, for words with `numbers` (count, weight)."""
    (ids, offsets), size = words, len(spec.id_to_token)
    characters: dict[int, NewToken] = {}
    if not spec.byte_level:
        owners = np.arange(len(numbers), dtype=np.uint32).repeat(np.diff(offsets))
        weights = numbers["weight"].to_numpy()[owners]
        ids, is_first, found = _whole_characters(spec, ids, weights)
        for symbol, character in enumerate(found, size):
            text = character.text
            if text not in spec.token_to_id and (holds is None or holds(text.encode())):
                characters[symbol] = character
        admitted = [c.text if n in characters else "" for n, c in enumerate(found, size)]
        starts = Joints.of(spec, [text.strip() for text in admitted]).starts(ids)
        starts = np.append(starts, True)
        starts[np.append(0, is_first.cumsum())[offsets]] = True
        offsets = np.flatnonzero(starts)
        numbers = numbers[owners[is_first][offsets[:-1]]]
        spellings = [*spec.token_to_id, *(character.text for character in found)]
    else:
        spellings = list(spec.token_to_id)

    def admits(spelling: bytes) -> bool:
        text = spelling.decode()
        if holds and spec.byte_level:
            spelling = bytes(BYTE_OF_CHARACTER[c] for c in text.removesuffix(spec.suffix))
        return text not in spec.token_to_id and (holds is None or holds(spelling))

    opened = Words(ids, np.diff(offsets), numbers["weight"], numbers["count"])
    merges = learn_merges(
        opened, [text.encode() for text in spellings], min_count=min_count, admits=admits
    )
    return list(islice(_by_worth(spellings, characters, merges), add))


def _whole_characters(
    spec: TokenizerSpec, ids: Ids, weights: NDArray[np.uint64]
) -> tuple[Ids, NDArray[np.bool_], list[NewToken]]:
    """Put one symbol, numbered after the tokens, for each character that fell back to bytes.

    Gives the symbols, which of `ids` begin one, and the characters.
    """
    size, byte_of = len(spec.id_to_token), fallback_bytes(spec)
    table = np.full(size, -1, np.int16)
    table[list(byte_of)] = list(byte_of.values())
    values = table[ids]
    is_first = (values < 0x80) | (values >= 0xC0)
    leads = is_first & (values >= 0)
    text = values[values >= 0].astype(np.uint8).tobytes().decode()
    points, which = np.unique(np.frombuffer(text.encode("utf-32-le"), "<u4"), return_inverse=True)
    totals = np.zeros(len(points), np.uint64)
    np.add.at(totals, which, weights[leads])
    symbols, found = ids.copy(), []
    symbols[leads] = size + which
    for character, count in zip(map(chr, points.tolist()), totals.tolist(), strict=True):
        parts = tuple(spec.token_to_id[FALLBACK_BYTES[byte]] for byte in character.encode())
        found.append(NewToken(character, None, parts, count * (len(parts) - 1), "character"))
    return symbols[is_first], is_first, found


def _by_worth(
    spellings: list[str], characters: dict[int, NewToken], merges: Iterator[Merge]
) -> Iterator[NewToken]:
    """Characters and merges as one ranking. A character comes before any merge that needs it."""
    parts = {symbol: character.parts for symbol, character in characters.items()}
    texts, waiting = dict(enumerate(spellings)), dict(characters)
    # The most saving last. One of a single byte saves nothing, and waits for a merge.
    queue = sorted((s for s in waiting if waiting[s].saved), key=lambda s: (waiting[s].saved, -s))
    for merge in merges:
        due = []
        while queue and characters[queue[-1]].saved >= merge.pair_count:
            due.append(queue.pop())
        left, right = merge.left, merge.right
        yield from (waiting.pop(symbol) for symbol in (*due, left, right) if symbol in waiting)
        texts[merge.token] = merge.spelling.decode()
        parts[merge.token] = parts.get(left, (left,)) + parts.get(right, (right,))
        sides = texts[left], texts[right]
        yield NewToken(texts[merge.token], sides, parts[merge.token], merge.saved)
    yield from (waiting[symbol] for symbol in reversed(queue) if symbol in waiting)


def holds_script(scripts: Sequence[str]) -> Callable[[bytes], bool]:
    """A test of a token's bytes, which may begin or end inside a character."""
    pattern = "|".join(map(script_class, scripts))
    points = np.arange(0x110000, dtype=np.uint32)
    points[0xD800:0xE000] = 0  # no text has surrogates
    every = pl.Series([points.tobytes().decode("utf-32-le")]).str.split("").explode()
    own, neutral = (every.str.contains(each).to_numpy() for each in (pattern, _NEUTRAL))
    unassigned = every.str.contains(r"\p{Unassigned}").to_numpy()

    @cache
    def begins(head: bytes, is_alone: bool) -> bool:
        """Whether the first bytes of a character make it one of the scripts'."""
        block = _completions(head)
        # Thai has no whole letter until E0 and B8 are joined, and ฿ begins with these too.
        spared = neutral if is_alone and len(head) > 1 else unassigned
        return bool(own[block].any() and (own[block] | spared[block]).all())

    def holds(token: bytes) -> bool:
        if any(own[ord(character)] for character in token.decode(errors="ignore")):
            return True
        last = max((at for at, byte in enumerate(token) if byte >= 0xC0), default=len(token))
        head = token[last:]
        return bool(head) and not head.decode(errors="ignore") and begins(head, last == 0)

    return holds


def _completions(head: bytes) -> slice:
    """The code points whose UTF-8 begins with these bytes."""
    length = 2 + (head[0] >= 0xE0) + (head[0] >= 0xF0)
    point = head[0] & 0x7F >> length
    for byte in head[1:]:
        point = point << 6 | byte & 0x3F
    open_bits = 6 * max(length - len(head), 0)
    least = (0x80, 0x800, 0x10000)[length - 2]
    return slice(max(point << open_bits, least), point + 1 << open_bits)
