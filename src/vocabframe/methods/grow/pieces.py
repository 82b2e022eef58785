"""New entries for WordPiece and Unigram, whose old ones stay as they are.

Characters that had no entry come first. More pieces are proposed than there is room for, and in a
few rounds of encoding with `tokenizers` those go whose loss would lengthen the words least.
"""

import math
from collections.abc import Iterator
from itertools import chain, count, islice, repeat
from typing import Any, cast

import numpy as np
import polars as pl
from tokenizers import models

from vocabframe.counts.counts import Counts
from vocabframe.learners.families import learn_entries, markers_of
from vocabframe.learners.merging import learn_merges
from vocabframe.learners.sampling import sampled
from vocabframe.learners.unigram import LONGEST, NAT
from vocabframe.methods.grow.learning import Admits, NewToken
from vocabframe.methods.grow.words import encode_with
from vocabframe.methods.resizing import lacking_characters
from vocabframe.native.encode import Rows
from vocabframe.native.merge import Words
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.uses import count_uses

LEARN_FROM = 4 * 10**6  # bytes of distinct words
_PROPOSED = 2  # pieces from each of the two learners, for each that there is room for
_KEPT = 0.8  # by a round: two pieces that stand in for each other must not both go
# While merging, bytes that no text has stand for the mark within a word, and for a lone token.
_INNER, _ALONE = b"\xfe", b"\xff"


class Entries:
    """A model's entries by ID, and new `pieces` after them. Only Unigram reads their scores."""

    def __init__(self, spec: TokenizerSpec, pieces: dict[str, float]) -> None:
        self.spec, scores = spec, spec.model.scores.tolist()
        self.lowest = min(scores, default=0.0)  # no new score is lower: an unk's counts from it
        padded = chain(scores, repeat(self.lowest))
        self.scores = dict(zip(spec.token_to_id, padded, strict=False)) | pieces

    def plus(self, pieces: dict[str, float]) -> "Entries":
        return Entries(self.spec, self.scores | pieces)

    def encode(self, words: pl.DataFrame) -> Rows:
        spec, old = self.spec, self.spec.model
        model: Any
        if spec.model_type == "Unigram":
            model = models.Unigram(list(self.scores.items()), spec.unk_id, old.byte_fallback)
        else:
            model = models.WordPiece(
                {text: id for id, text in enumerate(self.scores)},
                unk_token=old.unk_token,
                continuing_subword_prefix=spec.prefix,
                max_input_chars_per_word=old.max_word_length,
            )
        return encode_with(model, words["text"], {})

    def uses(self, words: pl.DataFrame) -> list[dict[str, int]]:
        """By entry, its uses in the words' `count`, and in their `weighted` if they have that."""
        totals = count_uses([(words, self.encode(words))], len(self.scores))
        return [dict(zip(self.scores, each.to_list(), strict=True)) for each in totals]

    def parts(self, piece: str) -> tuple[int, ...]:
        """The old tokens of a new piece, with an unk for each character that had none."""
        spec = self.spec
        if spec.model_type == "Unigram":
            return tuple(token.id for token in spec.tokenizer.model.tokenize(piece))
        return tuple(spec.token_to_id.get(part, cast(int, spec.unk_id)) for part in self.cut(piece))

    def cut(self, piece: str) -> list[str]:
        """How the other entries would spell a piece. A character that none has stands alone."""
        scores, prefix = self.scores, self.spec.prefix
        if self.spec.model_type == "Unigram":
            best: list[tuple[float, list[str]]] = [(0, [])]
            for end in range(1, len(piece) + 1):
                ways = [
                    (total + scores.get(part, self.lowest - 10), [*path, part])
                    for start, (total, path) in enumerate(best)
                    if ((part := piece[start:end]) in scores and part != piece) or start == end - 1
                ]
                best.append(max(ways))
            return best[-1][1]
        parts: list[str] = []
        while not parts or piece != prefix:
            least = len(piece) - len(_bare(piece, prefix)) + 1
            ends = (n for n in range(len(piece) - (not parts), least, -1) if piece[:n] in scores)
            end = next(ends, least)
            parts.append(piece[:end])
            piece = prefix + piece[end:]
        return parts


def learn_pieces(
    spec: TokenizerSpec, counts: Counts, add: int, min_count: int, admits: Admits, whole: list[str]
) -> list[NewToken]:
    """Up to `add` tokens, each one that is admitted. The words in `whole` stay one token."""
    old, added = Entries(spec, {}), [spec.id_to_token[id] for id in spec.added_ids]
    words = pl.concat(sampled(counts, LEARN_FROM)).filter(~pl.col("text").is_in(added))
    words = words.select("text", "kept", "count", weighted="weight")
    unknown = filter(admits, _characters(spec, words))
    letters = [*dict.fromkeys([*unknown, *_inner_characters(spec)])][:add]
    base, words = old.plus(dict.fromkeys(letters, old.lowest)), words.filter("kept")
    pieces: dict[str, float] = {}
    if (room := add - len(letters)) and len(words):
        most = room * _PROPOSED
        found = list(_joined(base, words, most, admits))
        # What `retrain` would learn is not bound by the edges of today's tokens.
        size = most + 2 * len({*words["text"].str.join().item()}) + 512
        entries, _ = learn_entries(spec, [words.rename({"weighted": "weight"})], size)
        found += [text for text, entry in entries.items() if entry.slab != "letter"]
        texts = [text for text in dict.fromkeys(found) if text not in base.scores and admits(text)]
        pieces = _pruned(base, words, texts, room, min_count)
    terms = pl.DataFrame({"text": whole}).with_columns(count=pl.lit(1, pl.UInt64))
    while whole and any(map((used := base.plus(pieces).uses(terms)[0]).get, pieces)):
        pieces = {text: score for text, score in pieces.items() if not used[text]}

    grown, tokens = base.plus(pieces), []
    _, used = grown.uses(words)
    for text in (*letters, *pieces):
        parts, reason = old.parts(text), "piece" if text in pieces else "character"
        score = grown.scores[text] if spec.model_type == "Unigram" else None
        tokens.append(NewToken(text, None, parts, used[text] * (len(parts) - 1), reason, score))
    return tokens


def _bare(piece: str, prefix: str) -> str:
    return piece.removeprefix(prefix) or piece


def _characters(spec: TokenizerSpec, words: pl.DataFrame) -> list[str]:
    """The words' characters that have no entry, the commonest first."""
    text, found = pl.col("text"), [words.select("text", "count").clear()]
    marked = pl.when(pl.col("index").is_first_distinct()).then(text).otherwise(spec.prefix + text)
    for part in words.iter_slices(2**16):
        letters = part.select(text.str.split(""), count="weighted").with_row_index()
        found.append(letters.explode("text").group_by(text=marked).agg(pl.sum("count")))
    ranked = pl.concat(found).group_by("text").sum().sort("count", "text", descending=[True, False])
    return [letter for letter in ranked["text"] if letter not in spec.token_to_id]


def _inner_characters(spec: TokenizerSpec) -> Iterator[str]:
    """Those that are lacking, as entries. In WordPiece, only if a word can go on with one."""
    for letter in lacking_characters(spec):
        words = ("a" + letter, letter * 2)
        if spec.model_type == "Unigram" or any(spec.pretokens(word) == [word] for word in words):
            yield spec.prefix + letter


def _joined(base: Entries, words: pl.DataFrame, most: int, admits: Admits) -> Iterator[str]:
    """What BPE makes of the words as they are cut today."""
    prefix, alone = base.spec.prefix, markers_of(base.spec)
    spellings = [
        _ALONE + text.encode() if text in alone else _INNER * (bare != text) + bare.encode()
        for text in base.scores
        for bare in [_bare(text, prefix)]
    ]

    def text_of(spelling: bytes) -> str:
        return prefix * spelling.startswith(_INNER) + spelling.replace(_INNER, b"").decode()

    def may_join(spelling: bytes) -> bool:
        return _ALONE not in spelling and len(text := text_of(spelling)) <= LONGEST and admits(text)

    ids, offsets = base.encode(words)
    opened = Words(ids, np.diff(offsets), words["weighted"])
    merges = learn_merges(opened, spellings, admits=may_join)
    return (text_of(merge.spelling) for merge in islice(merges, most))


def _pruned(
    base: Entries, words: pl.DataFrame, texts: list[str], room: int, min_count: int
) -> dict[str, float]:
    """At most `room` of the texts, the most needed first. Each is scored by its share of uses."""

    def score(share: float) -> float:
        return max(round(NAT * math.log(share)) / NAT, base.lowest)

    pieces = dict.fromkeys(texts, score(1 / (8 * len(texts) + 1)))
    for rounds in count():
        entries = base.plus(pieces)
        occurs, used = entries.uses(words)
        # Half a use is taken off each, so that a long word that was seen once does not win.
        common = (text for text in pieces if occurs[text] >= min_count)
        loss = {text: (used[text] - 0.5) * (len(entries.cut(text)) - 1) for text in common}
        keep, total = max(room, int(len(loss) * _KEPT)), sum(used.values())
        best = sorted(loss, key=lambda text: -loss[text])[:keep]
        if rounds and keep == room:
            break
        pieces = {text: score(used[text] / total) for text in best}
    return {text: pieces[text] for text in best}
