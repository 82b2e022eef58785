"""Tokens that never show in an encoding, but without which it would come out differently."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

from vocabframe.corpus import Batch
from vocabframe.engine.chunks import count_runs
from vocabframe.tokenizer.pieces import divided
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.tally import in_slices

Pair = tuple[str, str]


def split_merge(merge: str | list[str]) -> Pair:
    """A merge's two sides. Older files spell it as one string."""
    left, right = merge.split(" ") if isinstance(merge, str) else merge
    return left, right


def merged(pair: Pair, prefix: str) -> str:
    """The token that a merge makes: the right side loses its continuation mark."""
    return pair[0] + pair[1][len(prefix) :]


def merge_parts(spec: TokenizerSpec, ids: Iterable[int]) -> dict[int, frozenset[int]]:
    """For each of `ids`, and each part in turn, the tokens that its last merge joins.

    Several merges may spell one token (`ab`+`c`, `a`+`bc`), and the first listed need not be the
    one that fires. No merge crosses a finished token's edges, so inside any text it is built just
    as it is built alone: running BPE on its own characters finds the real one.
    """
    if spec.model_type != "BPE":
        return {}
    merges = _Merges(spec)
    parts: dict[int, frozenset[int]] = {}
    waiting = list(ids)
    while waiting:
        token_id = waiting.pop()
        if token_id not in parts:
            sides = merges.last_sides(spec.id_to_token[token_id])
            parts[token_id] = frozenset(spec.token_to_id[side] for side in sides)
            waiting += parts[token_id]
    return parts


class _Merges:
    def __init__(self, spec: TokenizerSpec) -> None:
        self.prefix = spec.prefix
        merges = spec.document["model"]["merges"]
        self.ranks = {split_merge(merge): rank for rank, merge in enumerate(merges)}
        self.makers: dict[str, list[Pair]] = {}
        for pair in self.ranks:
            self.makers.setdefault(merged(pair, self.prefix), []).append(pair)
        self.known: dict[str, set[tuple[str, ...]]] = {}

    def last_sides(self, token: str) -> set[str]:
        makers = self.makers.get(token, [])
        if len(makers) < 2:  # as in every vocabulary that was trained by merging
            return {side for pair in makers for side in pair}
        return {side for symbols in self._spellings(token) for side in self._last_merge(symbols)}

    def _spellings(self, token: str) -> set[tuple[str, ...]]:
        """The rows of unmerged symbols that give the token.

        Found through the merges, since a symbol need not be one character (`##a`, `a</w>`,
        `<0x0A>`), and `###` may be a marked `#` or three unmarked ones.
        """
        if token not in self.known:
            self.known[token] = set()  # stops a merge that lists its own result as a side
            found: set[tuple[str, ...]] = {(token,)} if self._is_symbol(token) else set()
            for left, right in self.makers.get(token, []):
                found |= {a + b for a in self._spellings(left) for b in self._spellings(right)}
            self.known[token] = found
        return self.known[token]

    def _is_symbol(self, token: str) -> bool:
        return token not in self.makers or len(token.removeprefix(self.prefix)) == 1

    def _last_merge(self, row: tuple[str, ...]) -> tuple[str, ...]:
        symbols = list(row)
        while len(symbols) > 2:
            ranked = [
                (self.ranks[pair], place)
                for place, pair in enumerate(pairwise(symbols))
                if pair in self.ranks
            ]
            if not ranked:
                return ()
            _, place = min(ranked)
            symbols[place : place + 2] = [merged((symbols[place], symbols[place + 1]), self.prefix)]
        return tuple(symbols) if tuple(symbols) in self.ranks else ()


def lowest_piece(spec: TokenizerSpec) -> int:
    """The Unigram piece with the lowest score, from which the score of unk is reckoned.

    Without it unk scores higher, and may win a place where the original chose real pieces.
    """
    piece, _ = min(spec.document["model"]["vocab"], key=lambda entry: float(entry[1]))
    return spec.token_to_id[piece]


def can_bypass_dead_ends(spec: TokenizerSpec) -> bool:
    """Whether WordPiece with fewer tokens could spell a word that used to be unk.

    It gives up at a character that starts no piece. Only a piece that has such a character
    further in can get past it, and trained vocabularies have none.
    """
    if spec.model_type != "WordPiece":
        return False
    inner: set[str] = set()
    for token_id in spec.id_to_token.keys() - spec.added_ids:
        inner.update(spec.id_to_token[token_id].removeprefix(spec.prefix)[1:])
    return any(spec.prefix + character not in spec.token_to_id for character in inner)


def dead_ends_in(spec: TokenizerSpec, batch: Batch) -> Iterator[int]:
    chunks = count_runs(batch, spec.chunking)
    for part in in_slices(divided(spec, chunks) if spec.cut else chunks):
        texts = part["text"].to_list()
        for text, ids in zip(texts, spec.encode_all(texts), strict=True):
            if spec.unk_id in ids:
                yield from (spec.token_to_id[piece] for piece in dead_end_pieces(spec, text))


def dead_end_pieces(spec: TokenizerSpec, text: str) -> Iterator[str]:
    """The pieces that WordPiece takes in each unk word of a text before it gives up."""
    text, model = spec.normalize(text), spec.document["model"]
    splitter = spec.tokenizer.pre_tokenizer
    words = [word for word, _ in splitter.pre_tokenize_str(text)] if splitter else [text]
    for word in words:
        if len(word) > model["max_input_chars_per_word"]:
            continue
        taken: list[str] = []
        while word:
            mark = spec.prefix if taken else ""
            ends = (end for end in range(len(word), 0, -1) if mark + word[:end] in model["vocab"])
            if not (end := next(ends, 0)):
                yield from taken
                break
            taken.append(mark + word[:end])
            word = word[end:]
