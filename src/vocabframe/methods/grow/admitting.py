"""`--script`: the tokens that no text can have without a character of those scripts."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import polars as pl

from vocabframe.scripts import script_class

_NEUTRAL = r"[\p{Script=Common}\p{Script=Inherited}\p{Unassigned}]"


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
