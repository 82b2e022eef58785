"""Tokens that never show in an encoding, but without which it would come out differently."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

from vocabframe.corpus import Batch
from vocabframe.engine.chunks import count_runs, in_slices
from vocabframe.tokenizer.pieces import divided
from vocabframe.tokenizer.spec import TokenizerSpec

Parts = dict[int, frozenset[int]]  # for a token, those that it is merged from


def merge_parts(spec: TokenizerSpec, ids: Iterable[int]) -> Parts:
    """For each of `ids`, and each part in turn, the tokens that its last merge joins.

    Several merges may spell one token (`ab`+`c`, `a`+`bc`), and the first listed need not be the
    one that fires. No merge crosses a finished token's edges, so inside any text it is built just
    as it is built alone: running BPE on its own characters finds the real one. Where it may begin
    as other symbols (`##a`, `a</w>`, `<0x0A>`), the sides of all those merges count.
    """
    rows = enumerate(spec.model.merge_ids.tolist())
    ranked = {(left, right): (rank, made) for rank, (left, right, made) in rows}
    makers = defaultdict(list)
    for pair, (_, made) in ranked.items():
        makers[made].append(pair)

    def last_sides(token: int) -> Iterable[int]:
        text = spec.id_to_token[token]
        if len(makers[token]) < 2 or spec.prefix or spec.suffix or "<0x" in text:
            return set(chain(*makers[token])) - {token}
        symbols = [spec.token_to_id.get(character, -1) for character in text]
        while len(symbols) > 2:
            pairs = enumerate(pairwise(symbols))
            if not (found := [(*ranked[pair], place) for place, pair in pairs if pair in ranked]):
                return ()
            _, made, place = min(found)
            symbols[place : place + 2] = [made]
        return symbols if tuple(symbols) in ranked else ()

    parts, waiting = Parts(), list(ids)
    while waiting:
        if (token := waiting.pop()) not in parts:
            parts[token] = frozenset(last_sides(token))
            waiting += parts[token]
    return parts


def dead_ends_in(spec: TokenizerSpec, batch: Batch) -> Iterator[int]:
    """Without these pieces, WordPiece might get past the character that made a word unk."""
    chunks = count_runs(batch, spec.chunking)
    for part in in_slices(divided(spec, chunks) if spec.cut else chunks):
        texts = part["text"].to_list()
        for text, ids in zip(texts, spec.encode_all(texts), strict=True):
            if spec.unk_id in ids:
                yield from dead_end_pieces(spec, text)


def dead_end_pieces(spec: TokenizerSpec, text: str) -> Iterator[int]:
    """The pieces that WordPiece takes in each unk word of a text before it gives up."""
    vocab = spec.model.vocab
    for word in spec.pretokens(text):
        if len(word) > (spec.model.max_word_length or 0):
            continue
        taken: list[int] = []
        while word:
            mark = spec.prefix if taken else ""
            ends = (end for end in range(len(word), 0, -1) if mark + word[:end] in vocab)
            if not (end := next(ends, 0)):
                yield from taken
                break
            taken.append(vocab[mark + word[:end]])
            word = word[end:]
