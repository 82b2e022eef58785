"""Tokens that never show in an encoding, but without which it would come out differently."""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

from vocabframe.corpus import Batch
from vocabframe.engine.chunks import count_runs
from vocabframe.tokenizer.pieces import divided
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.tally import in_slices

Symbols = tuple[int, ...]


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
            parts[token_id] = merges.last_sides(token_id)
            waiting += parts[token_id]
    return parts


class _Merges:
    def __init__(self, spec: TokenizerSpec) -> None:
        self.spec, rows = spec, enumerate(spec.model.merge_ids.tolist())
        self.ranked = {(left, right): (rank, made) for rank, (left, right, made) in rows}
        self.makers: dict[int, list[tuple[int, int]]] = {}
        for pair, (_, made) in self.ranked.items():
            self.makers.setdefault(made, []).append(pair)
        self.known: dict[int, set[Symbols]] = {}

    def last_sides(self, token: int) -> frozenset[int]:
        makers = self.makers.get(token, [])
        if len(makers) < 2:  # as in every vocabulary that was trained by merging
            return frozenset(chain(*makers))
        return frozenset(chain(*map(self._last_merge, self._spellings(token))))

    def _spellings(self, token: int) -> set[Symbols]:
        """The rows of unmerged symbols that give the token.

        Found through the merges, since a symbol need not be one character (`##a`, `a</w>`,
        `<0x0A>`), and `###` may be a marked `#` or three unmarked ones.
        """
        if token not in self.known:
            self.known[token] = set()  # stops a merge that lists its own result as a side
            text = self.spec.id_to_token[token].removeprefix(self.spec.prefix)
            is_symbol = token not in self.makers or len(text) == 1
            found: set[Symbols] = {(token,)} if is_symbol else set()
            for left, right in self.makers.get(token, []):
                found |= {a + b for a in self._spellings(left) for b in self._spellings(right)}
            self.known[token] = found
        return self.known[token]

    def _last_merge(self, symbols: Symbols) -> Symbols:
        while len(symbols) > 2:
            pairs = enumerate(pairwise(symbols))
            ranked = [(*self.ranked[pair], place) for place, pair in pairs if pair in self.ranked]
            if not ranked:
                return ()
            _, made, place = min(ranked)
            symbols = (*symbols[:place], made, *symbols[place + 2 :])
        return symbols if symbols in self.ranked else ()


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
    vocab = spec.model.vocab
    for word in spec.pretokens(text):
        if len(word) > (spec.model.max_word_length or 0):
            continue
        taken: list[str] = []
        while word:
            mark = spec.prefix if taken else ""
            ends = (end for end in range(len(word), 0, -1) if mark + word[:end] in vocab)
            if not (end := next(ends, 0)):
                yield from taken
                break
            taken.append(mark + word[:end])
            word = word[end:]
