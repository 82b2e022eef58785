"""Why a Harris vocabulary cuts a word where it does."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import polars as pl
from tokenizers import Regex, pre_tokenizers

from vocabframe.artifacts import Vocabulary
from vocabframe.coding.api import Tokenizer
from vocabframe.display import escape, quote, width
from vocabframe.methods.explanation import Explanation, aligned, identities
from vocabframe.methods.frequency.explaining import explain_entry
from vocabframe.methods.harris import evidence, variety
from vocabframe.methods.harris.api import known_words
from vocabframe.methods.harris.slabs import BYTE_TEXTS
from vocabframe.methods.harris.unigram import BOS
from vocabframe.subword.pretokens import PATTERN

SIZE_LIMIT = "size limit"
_BAR = 20  # columns
_LONGEST = 60  # letters in a word that gets a chart

Row = dict[str, Any]


def explain_harris(vocabulary: Vocabulary, word: str) -> Explanation:
    """The variety after each prefix, then the pieces with the evidence for each cut."""
    if word == BOS or word in BYTE_TEXTS[128:]:
        return explain_entry(vocabulary, vocabulary.token_to_id[word])
    tokenizer = Tokenizer(vocabulary)
    # In running text a word has a space before it, and often other pieces for that.
    texts = [word, f" {word}"] if word[0].isalpha() else [word]
    prefixes = _prefixes(vocabulary, pl.concat(map(_pretokens, texts))["word"])
    pieces = [_pieces(tokenizer, text, prefixes) for text in texts]

    charted = _pretokens(word)["word"].drop_nulls().unique(maintain_order=True)
    facts = {
        "text": word,
        "id": vocabulary.token_to_id.get(word),
        "prefixes": [row for name in charted for row in prefixes[name]],
        "pieces": pieces[0],
        "pieces_after_space": pieces[1] if len(pieces) > 1 else None,
        **identities(vocabulary),
    }
    lines = [line for name in charted for line in _chart(name, prefixes[name])]
    for text, found in zip(texts, pieces, strict=True):
        lines += _table(text, found)
    return Explanation(facts, "\n".join([*lines, *aligned(identities(vocabulary))]))


def _pretokens(text: str) -> pl.DataFrame:
    """(text, word)"""
    found = pre_tokenizers.Split(Regex(PATTERN), "isolated").pre_tokenize_str(text)
    short = pl.col("text").str.strip_prefix(" ").str.len_chars() <= _LONGEST
    word = pl.when(short).then(evidence.word_of(pl.col("text")))
    return pl.DataFrame({"text": [piece for piece, _ in found]}).with_columns(word=word)


def _prefixes(vocabulary: Vocabulary, words: pl.Series) -> dict[str, list[Row]]:
    """By word, a row for each prefix: prefix, variety, spike, and all evidence for a cut there."""
    known, asked = known_words(vocabulary), words.drop_nulls().unique()
    guided = defaultdict(set)
    if vocabulary.header["config"]["method"] == "guided":
        for word, at, kind, _ in evidence.find_cuts(known, asked).iter_rows():
            guided[word, at].add(kind)
    rows = defaultdict(list)
    for word, at, prefix, count, spike in variety.profile(known, asked).iter_rows():
        found = sorted(guided[word, at] | ({"spike"} if spike else set()))
        rows[word].append({"prefix": prefix, "variety": count, "spike": spike, "evidence": found})
    return rows


def _pieces(tokenizer: Tokenizer, text: str, prefixes: dict[str, list[Row]]) -> list[Row]:
    reasons: dict[int, list[str]] = {}  # by the number of bytes before a cut
    start = 0
    for pretoken, word in _pretokens(text).iter_rows():
        ends = list(itertools.accumulate((len(c.encode()) for c in pretoken), initial=start))
        if word is not None:
            letters = ends[-len(word) :]
            reasons |= {e: row["evidence"] for e, row in zip(letters, prefixes[word], strict=True)}
        if word is not None and pretoken[0] == " ":
            reasons[ends[1]] = ["word boundary"]
        start = ends[-1]
        reasons[start] = ["word boundary"]

    pieces, end, entries = [], 0, tokenizer.vocabulary.frame
    for id in tokenizer.encode(text, bos=False):
        entry = entries.select("id", "text", "bytes", "count").row(id, named=True)
        end += len(entry["bytes"]) // 2
        pieces.append(entry | {"evidence": reasons.get(end) or [SIZE_LIMIT]})
    pieces[-1]["evidence"] = []
    return pieces


def _chart(word: str, rows: list[Row]) -> Iterator[str]:
    yield f"Letters that can follow each prefix of {quote(word)}, the word's end being one:"
    most = max(1, *(row["variety"] for row in rows))
    for row in rows:
        bar = "█" * -(-row["variety"] * _BAR // most)
        marks = f"◀ {', '.join(row['evidence'])}" if row["evidence"] else ""
        prefix = _padded(escape(row["prefix"]), width(escape(word)))
        yield f"  {prefix} {row['variety']:>4} {bar:<{_BAR}} {marks}".rstrip()
    yield ""


def _table(text: str, pieces: list[Row]) -> Iterator[str]:
    shown = [escape(piece["text"]) for piece in pieces]
    yield f"{quote(text, 1000)} is {' + '.join(shown)}:"
    column = max(5, *map(width, shown))
    yield f"  {'id':>6}  {_padded('piece', column)}  {'count':>11}  evidence for the cut after it"
    for piece, name in zip(pieces, shown, strict=True):
        why = ", ".join(piece["evidence"]).replace(SIZE_LIMIT, "only the size limit")
        yield f"  {piece['id']:>6}  {_padded(name, column)}  {piece['count']:>11,}  {why}".rstrip()
    yield ""


def _padded(shown: str, columns: int) -> str:
    return shown + " " * (columns - width(shown))
