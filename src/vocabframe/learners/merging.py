"""The rule of BPE training, over any vocabulary.

    aaab (twice), ab    a+a (4)  ->  aa|a|b, a|b    a+b (3)  ->  aa|ab, ab    aa+ab (2)

It is that of tokenizers' `BpeTrainer`: merge the commonest pair, on a tie the one with the smallest
IDs. A merge that spells an existing token takes that token's ID.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol


class Mergeable(Protocol):
    def take_commonest(self, min_count: int) -> tuple[int, int, int] | None: ...
    def merge(self, left: int, right: int, token: int) -> int: ...


class Merge(NamedTuple):
    left: int
    right: int
    token: int
    spelling: bytes
    pair_count: int  # when it was chosen; "aaa" has the pair a+a twice
    saved: int  # tokens that it takes off the corpus; in "aaa", one


def learn_merges(
    words: Mergeable,
    spellings: Sequence[bytes],
    *,
    min_count: int = 1,
    max_length: int | None = None,
    admits: Callable[[bytes], bool] | None = None,
) -> Iterator[Merge]:
    """Merge the words, for as long as the caller asks and a pair is left.

    `spellings` are the existing tokens by ID, and new ones are numbered on from there. A pair is
    passed over if it occurs less than `min_count` times, whatever it weighs, if what it spells is
    longer than `max_length` bytes, or if `admits` refuses that.
    """
    spelled = list(spellings)
    ids = {spelling: token for token, spelling in enumerate(spelled)}
    while commonest := words.take_commonest(min_count):
        left, right, count = commonest
        spelling = spelled[left] + spelled[right]
        if (max_length and len(spelling) > max_length) or (admits and not admits(spelling)):
            continue
        token = ids.setdefault(spelling, len(spelled))
        if token == len(spelled):
            spelled.append(spelling)
        yield Merge(left, right, token, spelling, count, words.merge(left, right, token))
