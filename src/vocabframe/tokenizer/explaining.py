"""Explains any tokenizer: what an entry is, and how a text is cut. A method adds its reason."""

import heapq
from collections.abc import Iterator
from functools import cached_property
from itertools import combinations, pairwise
from typing import Any

import polars as pl

from vocabframe.errors import ConfigError
from vocabframe.result import Vocabulary
from vocabframe.result.explanation import Explanation, Facts, comes_before, explanation
from vocabframe.result.glossary import meaning
from vocabframe.show.tables import aligned, number, table
from vocabframe.show.text import escape, printable, quote
from vocabframe.tokenizer.spec import TokenizerSpec
from vocabframe.tokenizer.spelling import shown

Part = tuple[Facts, list[str]]  # of an explanation: its facts, and the lines that say the same

_LONGEST = 300  # characters of a text whose cutting is traced
_SHOWN = 100  # merges in the text; the facts have them all
_DETAILS = ("count", "weighted", "pair_count", "stage", "language", "score", "old_id")


class TokenizerExplainer:
    """A foreign tokenizer has no `vocabulary`, and so no counts."""

    def __init__(self, spec: TokenizerSpec, vocabulary: Vocabulary | None = None) -> None:
        self.spec, self.vocabulary = spec, vocabulary
        self.texts = spec.id_to_token if vocabulary is None else vocabulary.id_to_token

    def token(self, token: str) -> Explanation:
        """As an entry, by its spelling (`Ġthe`) or its text (" the"), and as a text to be cut."""
        id = self.find(token)
        facts: Facts = {"id": None, "text": token, "status": "absent"}
        lines = [f"{quote(token, 1000)} is not an entry."]
        if id is not None:
            facts, lines = self._entry(id)
        if id is None or (self.spec.decoded[id] == token and id not in self.spec.added_ids):
            found, said = self.cut(token)
            facts, lines = facts | found, [*lines, "", *said]
            # In running text a word has a space before it, and often other pieces for that.
            spaced = dict.fromkeys(found)
            if token[0].isalpha():
                spaced, said = self.cut(f" {token}")
                lines += said if spaced["ids"] != found["ids"] else []
            facts |= {f"{name}_after_space": value for name, value in spaced.items()}
        return explanation(self.vocabulary, facts, lines)

    def id(self, id: int) -> Explanation:
        if id not in self.texts:
            raise ConfigError(f"There is no ID {id}. The highest is {max(self.texts, default=0)}.")
        return explanation(self.vocabulary, *self._entry(id))

    def order(self, one: str, other: str) -> Explanation:
        ids = {text: self.find(text) for text in (one, other)}
        found = sorted({id for id in ids.values() if id is not None})
        if len(found) < 2:
            absent = [f"{quote(text)} is not an entry" for text, id in ids.items() if id is None]
            fault = absent[0] if absent else f"Both are the entry with ID {found[0]}"
            raise ConfigError(f"{fault}. Give two different entries, or explain one alone.")
        first, second = (self._entry(id)[0] for id in found)
        rule, why = "listed", "tokenizer.json lists them so, and holds no counts"
        if self.vocabulary is not None:
            rule, why = "ordering", f"the order is: {self.vocabulary.header['ordering']}"
        elif first["merge"] and first["merge"] < (second["merge"] or 0):
            rule, why = "merge", f"they are the merges {first['merge']:,} and {second['merge']:,}"
        return comes_before(first, second, rule, why)

    def find(self, token: str) -> int | None:
        ids = self.spec.token_to_id if self.vocabulary is None else self.vocabulary.token_to_id
        if token in ids:
            return ids[token]
        # WordPiece's ##ing decodes to "ing", but is not what that text gives.
        prefix, alike = self.spec.prefix, (i for i, t in self.spec.decoded.items() if t == token)
        return next((i for i in alike if not (prefix and self.texts[i].startswith(prefix))), None)

    def reason(self, entry: Facts) -> Part:
        """Why the method made this entry, which has the columns of its row."""
        column = "slab" if "slab" in entry else "reasons"
        values = entry.get("reasons") or filter(None, [entry.get("slab")])
        return {}, [f"  {printable(v)}: {meaning(column, v) or 'it was asked for'}" for v in values]

    def cut(self, text: str) -> Part:
        """A text's pieces, and the rule by which the model chose them."""
        spec, ids = self.spec, self.spec.encode(text)
        facts: Facts = {"ids": ids, "pieces": [self._piece(id) for id in ids]}
        pieces = joined([self.texts[id] for id in ids]) or "dropped"
        said = f"{quote(text, 1000)} is {pieces} (ID{'s' * (len(ids) != 1)} {str(ids)[1:-1]})"
        is_short = len(text) <= _LONGEST
        if spec.model_type == "BPE":
            merges = facts["merges"] = self._merges(text, ids) if is_short else []
            if merges:
                return facts, [f"{said}, by these merges:", *self._merge_table(merges), ""]
        elif spec.model_type == "Unigram" and is_short:
            best = [cutting for word in spec.pretokens(text) for cutting in self._cuttings(word)]
            facts["cuttings"] = [{"score": score, "pieces": pieces} for score, pieces in best]
            lines = [f"  {score:9.3f}  {joined(pieces)}" for score, pieces in best]
            return facts, [f"{said}: each word's cutting with the highest score.", *lines, ""]
        elif spec.unk_id in ids:
            said += ": a word that the entries cannot spell is unknown"
        elif spec.model_type == "WordPiece":
            said += ": each is the longest entry that starts there"
        return facts, [f"{said}.", ""]

    def _row(self, id: int) -> Facts:
        return {} if self.vocabulary is None else self.vocabulary.frame.row(id, named=True)

    def _piece(self, id: int) -> Any:
        kept = ("id", "text", "bytes", "count", "weighted")
        return {name: v for name, v in self._row(id).items() if name in kept} or self.texts[id]

    def _entry(self, id: int) -> Part:
        spec, text, decoded = self.spec, self.texts[id], self.spec.decoded[id]
        roles = {
            "unk": {spec.unk_id} - spec.byte_ids,
            "special": spec.special_ids,
            "byte": spec.byte_ids,
            "added": spec.added_ids,
        }
        made = ((rank, pair) for pair, (rank, result) in self._ranks.items() if result == id)
        merge, pair = next(made, (None, ()))
        parts = [self.texts[part] for part in pair]
        facts: Facts = {"id": id, "text": text, "decoded": decoded, "status": "entry"}
        facts["role"] = next((name for name, ids in roles.items() if id in ids), "ordinary")
        score = float(spec.model.scores[id]) if id < len(spec.model.scores) else None
        facts |= {"merge": merge, "parts": parts or None, "score": score, **self._row(id)}
        more, why = self.reason(facts)
        details = {"role": facts["role"], "merge": merge and f"{merge:,}: {quoted(parts)}"}
        details |= {name: facts.get(name) for name in _DETAILS}
        lines = [f"{named(text, decoded)} has ID {id} in this {spec.model_type} tokenizer.", *why]
        return facts | more, [*lines, *map(printable, aligned(details))]

    @cached_property
    def _ranks(self) -> dict[tuple[int, int], tuple[int, int]]:
        """By the IDs that a merge joins: its rank from 1, and the ID that it gives."""
        merges = enumerate(self.spec.model.merge_ids.tolist(), 1)
        return {(left, right): (rank, id) for rank, (left, right, id) in merges}

    def _merges(self, text: str, ids: list[int]) -> list[Facts]:
        """The merges that give these IDs, earliest first; none if an added token is among them."""
        words = [list(self._letters(word)) for word in self.spec.pretokens(text) if word]
        steps: list[Facts] = []
        while pairs := [pair for word in words for pair in pairwise(word) if pair in self._ranks]:
            left, right = min(pairs, key=self._ranks.__getitem__)
            rank, id = self._ranks[left, right]
            for word in words:
                for at in range(len(word)):
                    if word[at : at + 2] == [left, right]:
                        word[at : at + 2] = [id]
            row, pieces = self._row(id), [self.texts[each] for word in words for each in word]
            step = {"rank": rank, "id": id, "count": row.get("pair_count")}
            step |= {name: row[name] for name in ("stage", "language") if name in row}
            step |= {"left": self.texts[left], "right": self.texts[right], "pieces": pieces}
            steps.append(step)
        return steps if [id for word in words for id in word] == ids else []

    def _letters(self, word: str) -> Iterator[int]:
        """The IDs before any merge. A character that is no entry gives its bytes, or an unk."""
        spec = self.spec
        for at, letter in enumerate(word):
            token = spec.prefix * (at > 0) + letter + spec.suffix * (at == len(word) - 1)
            if token in spec.token_to_id:
                yield spec.token_to_id[token]
            else:
                yield from (piece.id for piece in spec.tokenizer.model.tokenize(letter))

    def _merge_table(self, merges: list[Facts]) -> list[str]:
        is_mix = "weighted" in self._row(merges[0]["id"])
        names = ("rank", "count", "stage", "language", "left", "right", "pieces")
        return table(
            pl.DataFrame(merges),
            [name for name in names if merges[0].get(name)],
            _SHOWN,
            count=("weighted pair count" if is_mix else "pair count", number),
            left=("left", escape),
            right=("right", escape),
            pieces=("gives", lambda texts: " ".join(map(escape, texts))),
        )

    def _cuttings(self, word: str) -> list[tuple[float, list[str]]]:
        """Up to three, the best first. An unknown character is scored as tokenizers does."""
        model = self.spec.model
        parts = model.find(word[start:end] for start, end in combinations(range(len(word) + 1), 2))
        scores = dict.fromkeys(word, float(model.scores.min()) - 10)
        scores |= {text: float(model.scores[id]) for text, id in parts.items()}
        best: list[list[tuple[float, list[str]]]] = [[(0.0, [])]]
        for end in range(1, len(word) + 1):
            found = (
                (score + scores[last], [*pieces, last])
                for start in range(end)
                if (last := word[start:end]) in scores
                for score, pieces in best[start]
            )
            best.append(heapq.nlargest(3, found, key=lambda cutting: cutting[0]))
        return best[-1]


def readable(spec: TokenizerSpec, token: str) -> str:
    """The text of a token, with <0xC3> for a byte that is only a part of a character."""
    return shown(spec.bytes_of(spec.token_to_id[token])) if token in spec.token_to_id else token


def named(text: str, decoded: str | None) -> str:
    if decoded == text:
        return quote(text, 1000)
    stands_for = "a part of a character" if decoded is None else f"the text {quote(decoded, 1000)}"
    return f"{quote(text, 1000)} ({stands_for})"


def joined(pieces: list[str]) -> str:
    return " + ".join(map(escape, pieces))


def quoted(pieces: list[str]) -> str:
    return " + ".join(map(quote, pieces))
