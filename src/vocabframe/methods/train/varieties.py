"""Why a Harris vocabulary cuts a word where it does."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import polars as pl

from vocabframe.errors import ConfigError
from vocabframe.learners.harris import evidence, variety
from vocabframe.learners.harris.sample import sample, words_in
from vocabframe.learners.sampling import weighted
from vocabframe.result import Vocabulary
from vocabframe.result.result import needed_counts
from vocabframe.settings.checks import check_texts
from vocabframe.show import drawing
from vocabframe.show.tables import align, table
from vocabframe.show.text import escape, quote
from vocabframe.tokenizer.explaining import Part, TokenizerExplainer, joined
from vocabframe.tokenizer.pretokens import from_chunks
from vocabframe.tokenizer.splits import Split

SIZE_LIMIT = "size limit"
_BAR = 20  # columns
_LONGEST = 60  # letters in a word that gets a chart

Row = dict[str, Any]


def known_words(vocabulary: Vocabulary) -> pl.Series:
    """The words from whose statistics a vocabulary was learned."""
    counts = needed_counts(vocabulary, "A word's successor variety")
    return words_in(sample(lambda: weighted(counts)))


def successor_variety(vocabulary: Vocabulary, word: str) -> pl.DataFrame:
    """For each prefix of a word, seen or not: at, prefix (in lower case), variety, spike."""
    check_texts("word", [word])
    lowered = pl.select(word=evidence.word_of(pl.lit(word))).to_series()
    if lowered.has_nulls():
        raise ConfigError(f"{quote(word)} is not one word. Give a run of letters.")
    return variety.profile(known_words(vocabulary), lowered).drop("word")


def _example(vocabulary: Vocabulary) -> str | None:
    """The commonest long word among the entries. Any other would give the corpus's text away."""
    words = vocabulary.frame["text"].str.extract(r"^ ?(\p{Ll}{3,20})$").drop_nulls().to_list()
    return max(words, key=lambda word: min(len(word), 8)) if words and vocabulary.counts else None


def plot(vocabulary: Vocabulary, word: str | None = None) -> Any:
    if word is None and (word := _example(vocabulary)) is None:
        return None
    alt = drawing.altair()
    rows = successor_variety(vocabulary, word).with_columns(
        pl.col("prefix").map_elements(escape, pl.String),
        mark=pl.when("spike").then(pl.lit("spike")).otherwise(pl.lit("no spike")),
    )
    axis = {"labelAngle": 0, "labelExpr": "slice(datum.value, -1)", "labelFontSize": 13}
    bars = drawing.bars().encode(
        alt.X("prefix:N", sort=rows["prefix"].to_list(), axis=axis, title="after this letter"),
        alt.Y("variety:Q", axis=drawing.WHOLE, title="letters that can follow"),
        drawing.colours("mark", {"spike": drawing.ORANGE, "no spike": drawing.BLUE}),
        tooltip=["prefix:N", "variety:Q"],
    )
    return drawing.finished(bars, rows, f"Successor variety of {quote(word)}")


class HarrisExplainer(TokenizerExplainer):
    vocabulary: Vocabulary

    @cached_property
    def _charted(self) -> set[str]:
        return set()

    @cached_property
    def _known(self) -> pl.Series:
        return known_words(self.vocabulary)

    def cut(self, text: str) -> Part:
        """The variety after each prefix, then the pieces with the evidence for each cut."""
        words = _pretokens(self.vocabulary, text)["word"].drop_nulls().unique(maintain_order=True)
        prefixes = _prefixes(self.vocabulary, self._known, words)
        pieces = _pieces(self.vocabulary, self.spec.encode(text), text, prefixes)
        facts = {
            "ids": [piece["id"] for piece in pieces],
            "pieces": pieces,
            "prefixes": [row for word in words for row in prefixes[word]],
        }
        new = [word for word in words if word not in self._charted]  # once, space or no space
        self._charted.update(new)
        charts = [line for word in new for line in _chart(word, prefixes[word])]
        return facts, [*charts, *_table(text, pieces)]


def _pretokens(vocabulary: Vocabulary, text: str) -> pl.DataFrame:
    """(text, word)"""
    split = Split.from_json(vocabulary.header["config"])
    found = from_chunks(pl.DataFrame({"text": [text], "count": 1}), split)
    short = pl.col("text").str.strip_prefix(" ").str.len_chars() <= _LONGEST
    word = pl.when(short).then(evidence.word_of(pl.col("text")))
    return found.select("text", word=word)


def _prefixes(vocabulary: Vocabulary, known: pl.Series, asked: pl.Series) -> dict[str, list[Row]]:
    """By word, a row for each prefix: prefix, variety, spike, and all evidence for a cut there."""
    guided = defaultdict(set)
    if vocabulary.header["config"]["method"] == "guided":
        for word, at, kind, _ in evidence.find_cuts(known, asked).iter_rows():
            guided[word, at].add(kind)
    rows = defaultdict(list)
    for word, at, prefix, count, spike in variety.profile(known, asked).iter_rows():
        found = sorted(guided[word, at] | ({"spike"} if spike else set()))
        rows[word].append({"prefix": prefix, "variety": count, "spike": spike, "evidence": found})
    return rows


def _pieces(
    vocabulary: Vocabulary, ids: list[int], text: str, prefixes: dict[str, list[Row]]
) -> list[Row]:
    reasons: dict[int, list[str]] = {}  # by the number of bytes before a cut
    start = 0
    for pretoken, word in _pretokens(vocabulary, text).iter_rows():
        ends = list(itertools.accumulate((len(c.encode()) for c in pretoken), initial=start))
        if word is not None:
            letters = ends[-len(word) :]
            reasons |= {e: row["evidence"] for e, row in zip(letters, prefixes[word], strict=True)}
        if word is not None and pretoken[0] == " ":
            reasons[ends[1]] = ["word boundary"]
        start = ends[-1]
        reasons[start] = ["word boundary"]

    pieces, end, entries = [], 0, vocabulary.frame
    for id in ids:
        entry = entries.select("id", "text", "bytes", "count").row(id, named=True)
        end += len(entry["bytes"]) // 2
        pieces.append(entry | {"evidence": reasons.get(end) or [SIZE_LIMIT]})
    pieces[-1]["evidence"] = []
    return pieces


def _chart(word: str, rows: list[Row]) -> Iterator[str]:
    yield f"Letters that can follow each prefix of {quote(word)}, the word's end being one:"
    most = max(1, *(row["variety"] for row in rows))
    cells = [
        (
            escape(row["prefix"]),
            str(row["variety"]),
            "█" * -(-row["variety"] * _BAR // most),
            f"◀ {', '.join(row['evidence'])}" if row["evidence"] else "",
        )
        for row in rows
    ]
    lines = align(
        pl.DataFrame(cells, ["prefix", "variety", "bar", "why"], orient="row"), ["variety"]
    )
    yield from (f"  {line}".rstrip() for line in [*lines, ""])


def _table(text: str, pieces: list[Row]) -> list[str]:
    def why(found: pl.Series) -> str:
        return ", ".join(found).replace(SIZE_LIMIT, "only the size limit")

    names, evidence = ["id", "text", "count", "evidence"], ("evidence for the cut after it", why)
    lines = table(pl.DataFrame(pieces), names, text=("piece", escape), evidence=evidence)
    shown = joined([piece["text"] for piece in pieces])
    return [f"{quote(text, 1000)} is {shown}:", *lines, ""]
