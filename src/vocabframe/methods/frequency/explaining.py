"""Where a type stands in the ranking, what cut it, and why one entry comes before another."""

from dataclasses import replace
from functools import partial
from itertools import starmap

import polars as pl

from vocabframe import scan
from vocabframe.counts.counts import FORMS, swap_weights
from vocabframe.errors import ConfigError
from vocabframe.methods.frequency.choosing import in_weights
from vocabframe.result import Vocabulary
from vocabframe.result.explanation import Explanation, Facts, comes_before, explanation
from vocabframe.result.result import needed_counts
from vocabframe.settings import VocabularyConfig
from vocabframe.settings.counted import Counted, CountKind
from vocabframe.show.tables import aligned
from vocabframe.show.text import plural, quote, some
from vocabframe.text.ngrams import npmi
from vocabframe.text.stems import stems
from vocabframe.vocabulary import limits

ABSENT = "does not occur in the corpus"


class RankExplainer:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary, header = vocabulary, vocabulary.header
        choice = VocabularyConfig.pick(header["config"])
        self.config = in_weights(choice, Counted.from_json(header["config"]))
        # So many entries stand where they do whatever their counts.
        self.fixed = header["parent"]["size"] if "parent" in header else len(self.config.reserved)

    def token(self, token: str) -> Explanation:
        text, counts = type_of(self.vocabulary, token), self.vocabulary.counts
        if (row := self._row(text)) is None:
            why = why_uncountable(self.vocabulary, text)
            facts = {"id": None, "text": text, "count": 0, "status": "absent", "countable": not why}
            found = self._verdict(facts, why or ABSENT)
        elif row["id"] is None:
            cut_by, why = self._cut(row)
            if counts and "npmi" in self.vocabulary.frame.columns and row["kind"] == scan.NGRAM:
                row["npmi"] = npmi(pl.DataFrame([row]), counts.batches()).item()
            row |= {"status": "excluded", "cut_by": cut_by}
            found = self._verdict(row, f"is excluded by {cut_by}: {why}")
        else:
            found = self.id(row["id"])
        stemming = f"{quote(token)} has the stem {quote(text)}.\n" * (text != token)
        return replace(found, text=stemming + found.text)

    def id(self, id: int) -> Explanation:
        if not 0 <= id < len(self.vocabulary):
            raise ConfigError(f"There is no ID {id}. IDs run from 0 to {len(self.vocabulary) - 1}.")
        entry = self.vocabulary.frame.row(id, named=True)
        role = "a reserved entry" if entry["reserved"] else "an ordinary entry"
        if not entry["reserved"] and id < self.fixed:
            role += ", kept in place from the vocabulary that was extended"
        return self._verdict(entry | {"status": "entry"}, f"has ID {id}, {role}")

    def order(self, one: str, other: str) -> Explanation:
        rows = []
        for text in (type_of(self.vocabulary, token) for token in (one, other)):
            if (row := self._row(text)) is None:
                why = why_uncountable(self.vocabulary, text) or ABSENT
                raise ConfigError(f"{quote(text)} {why}, so it has no place.")
            rows.append(row)
        first, second = sorted(rows, key=lambda r: (r.get("rank", 0), r["id"]))  # entries first
        a, b, because = first["text"], second["text"], partial(comes_before, first, second)
        if first.get("reserved"):
            return because("reserved", "reserved entries come first, as the config lists them")
        if first["id"] is not None and first["id"] < self.fixed:
            return because("parent", "the extended vocabulary's entries keep their IDs")
        if (-_weight(first), a) > (-_weight(second), b):
            return because("excluded", f"the second is excluded by {self._cut(second)[0]}")
        if _weight(first) != _weight(second):
            return because("count", f"it occurs {_times(first)} against {_weight(second):,}")
        at = next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), len(a))
        points = [f"U+{ord(text[at]):04X}" if at < len(text) else None for text in (a, b)]
        lower = f"{points[0]} {quote(a[at])} is below" if points[0] else "the first ends, before"
        why = f"both occur {_times(first)}, and at character {at + 1} {lower} {points[1]}"
        return because("text", f"{why} {quote(b[at : at + 1])}", position=at, code_points=points)

    def _verdict(self, facts: Facts, verdict: str) -> Explanation:
        said = ("id", "text", "reserved", "status", "cut_by", "countable")
        details = aligned({name: value for name, value in facts.items() if name not in said})
        lines = [f"{quote(facts['text'], 1000)} {verdict}.", *details]
        return explanation(self.vocabulary, facts, lines)

    def _row(self, text: str) -> Facts | None:
        """That of an entry, or else that of the counts with its `rank`."""
        if text in self.vocabulary:
            return self.vocabulary.frame.row(self.vocabulary.token_to_id[text], named=True)
        before, purpose = 0, f"{quote(text)} is no entry. Telling whether it occurred"
        for counts in needed_counts(self.vocabulary, purpose).batches():
            if (index := counts["text"].index_of(text)) is not None:
                return {"id": None, **counts.row(index, named=True), "rank": before + index + 1}
            before += len(counts)
        return None

    def _cut(self, row: Facts) -> tuple[str, str]:
        """The setting that excludes a type, and how."""
        config, entries = self.config, self.vocabulary.frame
        documents = self.vocabulary.header.get("total_documents", 0)
        for name, met in limits(config, documents).items():
            if not swap_weights(pl.DataFrame([row])).select(met).item():
                has = f"it occurs {_times(row)}"
                if name != "min_count":
                    has = f"it is in {row['documents']:,} of {plural(documents, 'document')}"
                return name, f"{has}, and the limit is {getattr(config, name)}"
        if len(entries) < config.room:
            return "coverage", f"the entries cover {config.coverage} of the non-blank tokens"
        last, why = entries.row(-1, named=True), f"all {config.room:,} places are taken"
        if len(entries) > self.fixed:
            why += f", the last by {quote(last['text'])} with a count of {_weight(last):,}"
            why += ", which wins the tie by its text" if _weight(last) == _weight(row) else ""
        return "max_size", why


def type_of(vocabulary: Vocabulary, text: str) -> str:
    """What a token or a run counts as: itself, or under `stem` its stems.

    A stem that the corpus never had as a word stays, since a second stemming may shorten it.
    """
    config, counts = Counted.from_json(vocabulary.header["config"]).scanning, vocabulary.counts
    if config.stem is None or text in vocabulary.header["config"]["reserved"]:
        return text
    forms = counts.internal.tables.get(FORMS) if counts else None
    words = pl.DataFrame({"text": text.split(" ") if config.ngrams else [text]})

    def stem(word: str, is_kept: bool) -> str:
        is_stem = forms is not None and word in forms["text"] and word not in forms["form"]
        return stems([word], config)[0] if is_kept and not is_stem else word

    words = words.select(scan.prepare(pl.col("text"), config))
    return " ".join(starmap(stem, words.with_columns(kept=scan.is_kept(config)).rows()))


def why_uncountable(vocabulary: Vocabulary, text: str) -> str | None:
    """What keeps a text out of the counts of any corpus, as words that follow it in a sentence."""
    counted = Counted.from_json(vocabulary.header["config"])
    config, words = counted.scanning, text.split(" ")
    words = words if config.ngrams and all(words) else [text]  # only then does a space part tokens
    for word in words:
        if word not in vocabulary and (why := _why_no_token(counted, word)):
            return why if word == text else f"holds {quote(word)}, which {why}"
    if len(words) not in config.lengths:
        return f"is a run of {plural(len(words), 'token')}, and ngrams is {config.ngrams}"
    return None


def _why_no_token(counted: Counted, text: str) -> str | None:
    config = counted.scanning
    if text in (config.stop_words or ()):
        return "is a stop word, and so was not counted"
    if counted.kind is CountKind.SCANNED:
        records = scan.scan(pl.DataFrame({"document": [0], "text": [text]}), config.unfiltered)
        if records["text"].to_list() != [text]:
            tokens = some([quote(token) for token in records["text"]], 8) or "no token"
            return f"is not a token of this scanner, which reads it as {tokens}"
        if records["kind"][0] in config.drop_kind:
            return f"was not counted, since drop_kind has {records['kind'][0]}"
    return None


def _weight(placed: Facts) -> int:
    return int(placed.get("weighted") or placed["count"])


def _times(placed: Facts) -> str:
    return plural(_weight(placed), "weighted time" if "weighted" in placed else "time")
