"""Continue BPE's training from the tokens that the tokenizer gives today.

New merges rank after all the old ones, so they only ever join whole old tokens.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vocabframe.counts.counts import Counts
from vocabframe.learners.merging import Merge, learn_merges
from vocabframe.methods.grow.words import Ids, Joints, fallback_bytes
from vocabframe.native.encode import Rows
from vocabframe.native.merge import Words
from vocabframe.text.scripts import script_class
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.spelling import BYTE_OF_CHARACTER, FALLBACK_BYTES

_NEUTRAL = r"[\p{Script=Common}\p{Script=Inherited}\p{Unassigned}]"
Admits = Callable[[str], bool]  # whether a token, as the tokenizer spells it, may be learned


@dataclass(frozen=True)
class NewToken:
    text: str
    sides: tuple[str, str] | None  # those that its merge joins, if it has one
    parts: tuple[int, ...]  # the old tokens that it was spelled with
    saved: int  # the tokens that it took off the corpus when it came in
    reason: str = "merge"
    score: float | None = None  # in a Unigram


def with_tokens(spec: TokenizerSpec, tokens: Sequence[NewToken]) -> TokenizerSpec:
    """With these tokens after the last."""
    texts = [*spec.token_to_id, *(token.text for token in tokens)]
    merges = [*spec.model.merges, *(token.sides for token in tokens if token.sides)]
    scores = {token.text: token.score for token in tokens if token.score is not None}
    return spec.with_entries(texts, merges, scores) if tokens else spec


def learn(
    spec: TokenizerSpec, counts: Counts, words: Rows, min_count: int, admits: Admits
) -> Iterator[NewToken]:
    """New tokens for the counted words, which `words` has as IDs. The best come first."""
    numbers = counts.frame.select("count", weight=counts.internal.ranked_by)
    (ids, offsets), spellings, characters = words, list(spec.token_to_id), {}

    def is_new(text: str) -> bool:
        return text not in spec.token_to_id and admits(text)

    if not spec.byte_level:
        owners = np.arange(len(numbers), dtype=np.uint32).repeat(np.diff(offsets))
        ids, is_first, found = _whole_characters(spec, ids, numbers["weight"].to_numpy()[owners])
        characters = {symbol: c for symbol, c in enumerate(found, len(spellings)) if is_new(c.text)}
        spellings += [character.text for character in found]
        # A character that may not come in parts its word.
        starts = Joints(spec, [c.text.strip() * is_new(c.text) for c in found]).starts(ids)
        starts = np.append(starts, True)
        starts[np.append(0, is_first.cumsum())[offsets]] = True
        offsets = np.flatnonzero(starts)
        numbers = numbers[owners[is_first][offsets[:-1]]]
    opened = Words(ids, np.diff(offsets), numbers["weight"], numbers["count"])
    spelled = [text.encode() for text in spellings]
    merges = learn_merges(opened, spelled, min_count=min_count, admits=lambda s: is_new(s.decode()))
    return _by_worth(spellings, characters, merges)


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


def holds_script(spec: TokenizerSpec, scripts: Sequence[str]) -> Admits:
    """A byte-level token may begin or end inside a character. Without scripts, any will do."""
    if not scripts:
        return lambda _: True
    points = np.arange(0x110000, dtype=np.uint32)
    points[0xD800:0xE000] = 0xD7FF  # no text has surrogates
    characters = points.tobytes().decode("utf-32-le")
    every = pl.Series([characters]).str.split("").explode()
    patterns = "|".join(map(script_class, scripts)), _NEUTRAL, r"\p{Unassigned}"
    own, neutral, unassigned = (every.str.contains(each).to_numpy() for each in patterns)

    @cache
    def begins(head: bytes, is_alone: bool) -> bool:
        """Whether the first bytes of a character make it one of the scripts'."""
        ends = (bisect_left(characters, head + end, key=str.encode) for end in (b"", b"\xff"))
        block = slice(*ends)
        # Thai has no whole letter until E0 and B8 are joined, and ฿ begins with these too.
        spared = neutral if is_alone and len(head) > 1 else unassigned
        return bool(own[block].any() and (own[block] | spared[block]).all())

    def holds(text: str) -> bool:
        text = text.removesuffix(spec.suffix)
        token = bytes(BYTE_OF_CHARACTER[c] for c in text) if spec.byte_level else text.encode()
        if any(own[ord(character)] for character in token.decode(errors="ignore")):
            return True
        last = max((at for at, byte in enumerate(token) if byte >= 0xC0), default=len(token))
        head = token[last:]
        return bool(head) and not head.decode(errors="ignore") and begins(head, last == 0)

    return holds
