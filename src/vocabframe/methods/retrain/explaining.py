"""Why an entry was learned, and why a word is cut as it is."""

import heapq
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from vocabframe.show.text import escape, quote
from vocabframe.tokenizer.spec import TokenizerSpec

Row = dict[str, Any]

_LONGEST = 200  # characters in a word whose cutting is traced


def joined(pieces: list[str]) -> str:
    return " + ".join(map(escape, pieces))


def why_entry(spec: TokenizerSpec, entry: Row) -> str:
    if entry["parts"]:
        left, right = map(quote, entry["parts"])
        return f"it joins {left} and {right}, the commonest pair at {entry['pair_count']:,}"
    if entry["slab"] == "piece":
        others = (pieces for _, pieces in _best_cuttings(spec, entry["text"]) if len(pieces) > 1)
        return f"its {entry['count']:,} uses would else be {joined(next(others))}"
    return {
        "kept": "it is a marker or an added token, or the pipeline or a config names it",
        "byte": "bytes spell whatever longer entries do not",
        "letter": "it is of the corpus's alphabet",
        "word": "it is among the commonest words",
    }[entry["slab"]]


def why_cut(spec: TokenizerSpec, word: str) -> tuple[Row, list[str]]:
    """The facts and lines for one word, as the model gets it."""
    ids = [token.id for token in spec.tokenizer.model.tokenize(word)]
    pieces = [spec.id_to_token[id] for id in ids]
    facts: Row = {"word": word, "ids": ids, "pieces": pieces}
    said = f"{quote(word, 1000)} is {joined(pieces)} (ID{'s' * (len(ids) != 1)} {str(ids)[1:-1]})"
    if len(word) > _LONGEST:
        return facts, [f"{said}."]
    if spec.model_type == "Unigram":
        best = _best_cuttings(spec, word)
        facts["cuttings"] = [{"score": score, "pieces": pieces} for score, pieces in best]
        lines = [f"  {score:9.3f}  {joined(pieces)}" for score, pieces in best]
        return facts, [f"{said}: the cutting whose scores have the highest sum.", *lines]
    if spec.model_type == "BPE":
        merges = facts["merges"] = list(_merges(spec, word))
        lines = [f"  {each['rank']:>7,}  {joined(each['pieces'])}" for each in merges]
        return facts, [f"{said}{', by these merges:' if merges else ': no merge applies.'}", *lines]
    if ids == [spec.unk_id]:
        return facts, [f"{said}: no entries spell it."]
    rule = "each is the longest entry that starts there" if spec.prefix else "it is an entry"
    return facts, [f"{said}: {rule}."]


def _best_cuttings(spec: TokenizerSpec, word: str) -> list[tuple[float, list[str]]]:
    """Up to three, the best first. A character that is no piece is scored as tokenizers does."""
    scores = {text: float(score) for text, score in spec.document["model"]["vocab"]}
    scores = dict.fromkeys(word, min(scores.values()) - 10) | scores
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


def _merges(spec: TokenizerSpec, word: str) -> Iterator[Row]:
    """The merges that apply, earliest first, each with the pieces that it leaves."""
    ranks = {tuple(pair): rank for rank, pair in enumerate(spec.document["model"]["merges"], 1)}
    pieces = [word[0], *(spec.prefix + letter for letter in word[1:])]
    pieces[-1] += spec.suffix
    while found := [(ranks[p], at) for at, p in enumerate(pairwise(pieces)) if p in ranks]:
        rank, at = min(found)
        pieces[at : at + 2] = [pieces[at] + pieces[at + 1][len(spec.prefix) :]]
        yield {"rank": rank, "pieces": list(pieces)}
