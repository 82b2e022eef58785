"""Why a Harris vocabulary cuts a word where it does."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import accumulate, chain
from typing import Any

import polars as pl

from vocabframe.errors import ConfigError
from vocabframe.learners.harris import variety
from vocabframe.learners.harris.guided import find_cuts
from vocabframe.learners.harris.sample import sample, word_of, words_in
from vocabframe.learners.sampling import weighted
from vocabframe.result import Vocabulary
from vocabframe.result.result import needed_counts
from vocabframe.settings.checks import check_texts
from vocabframe.show import drawing
from vocabframe.show.tables import table
from vocabframe.show.text import escape, quote, width
from vocabframe.tokenizer.explaining import Part, TokenizerExplainer, joined
from vocabframe.tokenizer.pretokens import PretokenTally
from vocabframe.tokenizer.splits import Split

_BAR = 20  # columns
_LONGEST = 60  # letters in a word that gets a chart

Row = dict[str, Any]


def known_words(vocabulary: Vocabulary) -> pl.Series:
    """The words from whose statistics a vocabulary was learned."""
    counts = needed_counts(vocabulary, "A word's successor variety")
    return words_in(sample(lambda: weighted(counts)))


def plot(vocabulary: Vocabulary, word: str | None = None) -> Any:
    """By default of the commonest long entry. Any other word would give the corpus's text away."""
    if word is None:
        words = vocabulary.frame["text"].str.extract(r"^ ?(\p{Ll}{3,20})$").drop_nulls().to_list()
        if not (words and vocabulary.counts):
            return None
        word = max(words, key=lambda word: min(len(word), 8))
    check_texts("word", [word])
    if (lowered := pl.select(word_of(pl.lit(word))).to_series()).has_nulls():
        raise ConfigError(f"{quote(word)} is not one word. Give a run of letters.")
    alt, rows = drawing.altair(), variety.profile(known_words(vocabulary), lowered).drop("word")
    rows = rows.with_columns(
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
    _charted: Collection[str] = ()  # a word is charted once, with or without its space

    @cached_property
    def _known(self) -> pl.Series:
        return known_words(self.vocabulary)

    def cut(self, text: str) -> Part:
        """The variety after each prefix, then the pieces with the evidence for each cut."""
        split = Split.from_json(self.vocabulary.header["config"])
        found = PretokenTally(split).patterns.counted(pl.DataFrame({"text": [text], "count": 1}))
        is_short = pl.col("text").str.strip_prefix(" ").str.len_chars() <= _LONGEST
        found = found.select("text", word=pl.when(is_short).then(word_of(pl.col("text"))))
        prefixes = self._prefixes(found["word"].drop_nulls().unique(maintain_order=True))
        new, self._charted = [word for word in prefixes if word not in self._charted], prefixes
        charts = [line for word in new for line in _chart(word, prefixes[word])]

        ids, reasons = self.spec.encode(text), _reasons(found.rows(), prefixes)
        rows = self.vocabulary.frame[ids].select("id", "text", "bytes", "count")
        ends = (rows["bytes"].str.len_bytes() // 2).cum_sum()[:-1]
        why = [*(reasons.get(end) or ["size limit"] for end in ends), []]
        rows = rows.with_columns(evidence=pl.Series(why, dtype=pl.List(pl.String)))
        facts = {"ids": ids, "pieces": rows.to_dicts(), "prefixes": [*chain(*prefixes.values())]}
        names, last = ["id", "text", "count", "evidence"], "evidence for the cut after it"
        lines = table(rows, names, text=("piece", escape), evidence=(last, ", ".join))
        return facts, [*charts, f"{quote(text, 1000)} is {joined([*rows['text']])}:", *lines, ""]

    def _prefixes(self, words: pl.Series) -> dict[str, list[Row]]:
        """By word, a row for each prefix: prefix, variety, spike, and all evidence for a cut."""
        guided, rows = defaultdict(set), defaultdict(list)
        if self.vocabulary.header["config"]["method"] == "guided":
            for word, at, kind, _ in find_cuts(self._known, words).iter_rows():
                guided[word, at].add(kind)
        for word, at, prefix, count, spike in variety.profile(self._known, words).iter_rows():
            why = sorted(guided[word, at] | ({"spike"} if spike else set()))
            rows[word].append({"prefix": prefix, "variety": count, "spike": spike, "evidence": why})
        return rows


def _reasons(pretokens: list[Any], prefixes: dict[str, list[Row]]) -> dict[int, list[str]]:
    """The evidence for a cut, by the number of bytes before it. Each pre-token has its word."""
    reasons, ends = dict[int, list[str]](), [0]
    for pretoken, word in pretokens:
        ends = list(accumulate((len(c.encode()) for c in pretoken), initial=ends[-1]))
        if word is not None:
            letters = ends[-len(word) :]
            reasons |= {e: row["evidence"] for e, row in zip(letters, prefixes[word], strict=True)}
        if word is not None and pretoken[0] == " ":
            reasons[ends[1]] = ["word boundary"]
        reasons[ends[-1]] = ["word boundary"]
    return reasons


def _chart(word: str, rows: list[Row]) -> Iterator[str]:
    yield f"Letters that can follow each prefix of {quote(word)}, the word's end being one:"
    most = max(1, *(row["variety"] for row in rows))
    for row in rows:
        bar = "█" * -(-row["variety"] * _BAR // most)
        why = f"◀ {', '.join(row['evidence'])}" if row["evidence"] else ""
        prefix = escape(row["prefix"]) + " " * (width(word) - width(row["prefix"]))
        yield f"  {prefix}  {row['variety']:3}  {bar:{_BAR}}  {why}".rstrip()
    yield ""
