"""Where a type stands in the ranking, what cut it, and why one entry comes before another."""

from dataclasses import dataclass, replace
from itertools import starmap
from typing import Any

import polars as pl

from vocabframe import scan
from vocabframe.counts.counts import FORMS, swap_weights
from vocabframe.errors import ConfigError
from vocabframe.methods.frequency.choosing import in_weights
from vocabframe.result import Vocabulary
from vocabframe.result.explanation import Explanation, Facts, comes_before, explanation
from vocabframe.settings import VocabularyConfig
from vocabframe.settings.counted import Counted, CountKind
from vocabframe.show.tables import aligned
from vocabframe.show.text import plural, quote, some
from vocabframe.text.ngrams import npmi
from vocabframe.text.stems import stems
from vocabframe.vocabulary import limits

ABSENT = "does not occur in the corpus"


@dataclass(frozen=True)
class RankExplainer:
    vocabulary: Vocabulary

    def token(self, token: str) -> Explanation:
        text = type_of(self.vocabulary, token)
        if text in self.vocabulary:
            found = self.id(self.vocabulary.token_to_id[text])
        else:
            found = _explain_type(self.vocabulary, text)
        stemming = f"{quote(token)} has the stem {quote(text)}.\n" * (text != token)
        return replace(found, text=stemming + found.text)

    def id(self, id: int) -> Explanation:
        if not 0 <= id < len(self.vocabulary):
            raise ConfigError(f"There is no ID {id}. IDs run from 0 to {len(self.vocabulary) - 1}.")
        entry = self.vocabulary.frame.row(id, named=True)
        role = "a reserved entry" if entry["reserved"] else "an ordinary entry"
        if not entry["reserved"] and id < _fixed_entries(self.vocabulary):
            role += ", kept in place from the vocabulary that was extended"
        return _verdict(self.vocabulary, entry | {"status": "entry"}, f"has ID {id}, {role}")

    def order(self, one: str, other: str) -> Explanation:
        return _explain_order(self.vocabulary, one, other)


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


def _verdict(vocabulary: Vocabulary, facts: Facts, verdict: str) -> Explanation:
    said = ("id", "text", "reserved", "status", "cut_by", "countable")
    details = aligned({name: value for name, value in facts.items() if name not in said})
    return explanation(vocabulary, facts, [f"{quote(facts['text'], 1000)} {verdict}.", *details])


def _explain_type(vocabulary: Vocabulary, text: str) -> Explanation:
    """For a text that is no entry."""
    found = _counted(vocabulary, text)
    if found is None:
        why = why_uncountable(vocabulary, text)
        facts = {"id": None, "text": text, "count": 0, "status": "absent"}
        return _verdict(vocabulary, facts | {"countable": why is None}, why or ABSENT)
    cut_by, why = _cut(vocabulary, found)
    if "npmi" in vocabulary.frame.columns and found["kind"] == scan.NGRAM and vocabulary.counts:
        found["npmi"] = npmi(pl.DataFrame([found]), vocabulary.counts.batches()).item()
    facts = {"id": None, **found, "status": "excluded", "cut_by": cut_by}
    return _verdict(vocabulary, facts, f"is excluded by {cut_by}: {why}")


def _explain_order(vocabulary: Vocabulary, one: str, other: str) -> Explanation:
    both = (_placed(vocabulary, type_of(vocabulary, text)) for text in (one, other))
    first, second = sorted(both, key=lambda row: (row.get("rank", 0), row["id"]))  # entries first
    a, b = first["text"], second["text"]
    facts: dict[str, Any] = {}
    if first["id"] is not None and first["id"] < _fixed_entries(vocabulary):
        rule = "reserved" if first["reserved"] else "parent"
        why = "reserved entries come first, as the config lists them"
        why = why if first["reserved"] else "the extended vocabulary's entries keep their IDs"
    elif (-_weight(first), a) > (-_weight(second), b):
        rule, why = "excluded", f"the second is excluded by {_cut(vocabulary, second)[0]}"
    elif _weight(first) != _weight(second):
        rule, why = "count", f"it occurs {_times(first)} against {_weight(second):,}"
    else:
        at = next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), len(a))
        points = [f"U+{ord(text[at]):04X}" if at < len(text) else None for text in (a, b)]
        rule, facts = "text", {"position": at, "code_points": points}
        why = f"both occur {_times(first)}, and at character {at + 1} "
        why += (
            f"{points[0]} {quote(a[at])} is below " if points[0] else "the first has ended, before "
        )
        why += f"{points[1]} {quote(b[at])}"
    return comes_before(first, second, rule, why, **facts)


def _fixed_entries(vocabulary: Vocabulary) -> int:
    """How many entries stand where they do whatever their counts."""
    header = vocabulary.header
    return int(header.get("parent", {}).get("size", len(header["config"]["reserved"])))


def _counted(vocabulary: Vocabulary, text: str) -> dict[str, Any] | None:
    if vocabulary.counts is None:
        raise ConfigError(
            f"{quote(text)} is no entry, and without counts.parquet there is no telling whether "
            "it occurred. Open the whole folder."
        )
    before = 0
    for counts in vocabulary.counts.batches():
        if (index := counts["text"].index_of(text)) is not None:
            return counts.row(index, named=True) | {"rank": before + index + 1}
        before += len(counts)
    return None


def _cut(vocabulary: Vocabulary, found: dict[str, Any]) -> tuple[str, str]:
    header = vocabulary.header
    config, documents = VocabularyConfig.pick(header["config"]), header.get("total_documents", 0)
    row, counted = swap_weights(pl.DataFrame([found])), Counted.from_json(header["config"])
    config = in_weights(config, counted)
    for name, met in limits(config, documents).items():
        if not row.select(met).item():
            has = f"it occurs {_times(found)}"
            if name != "min_count":
                has = f"it is in {found['documents']:,} of {plural(documents, 'document')}"
            return name, f"{has}, and the limit is {getattr(config, name)}"
    if len(vocabulary) < config.room:
        return "coverage", f"the entries already cover {config.coverage} of the non-blank tokens"
    last, why = vocabulary.frame.row(-1, named=True), f"all {config.room:,} places are taken"
    if len(vocabulary) > _fixed_entries(vocabulary):
        why += f", the last by {quote(last['text'])} with a count of {_weight(last):,}"
        why += ", which wins the tie by its text" if _weight(last) == _weight(found) else ""
    return "max_size", why


def why_uncountable(vocabulary: Vocabulary, text: str) -> str | None:
    """What keeps a text out of the counts of any corpus, as words that follow it in a sentence."""
    counted = Counted.from_json(vocabulary.header["config"])
    config, words = counted.scanning, text.split(" ")
    why = _why_no_token(counted, text)
    if len(words) == 1 or not all(words) or not (why or config.ngrams):  # a token may hold spaces
        if why or 1 in config.lengths:
            return why
        return f"is a single token, and ngrams is {config.ngrams}"
    for word in words:
        if word not in vocabulary and (why := _why_no_token(counted, word)):
            return f"holds {quote(word)}, which {why}"
    if len(words) not in config.lengths:
        return f"is a run of {len(words)} tokens, and ngrams is {config.ngrams or 1}"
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


def _placed(vocabulary: Vocabulary, text: str) -> dict[str, Any]:
    if text in vocabulary.token_to_id:
        return vocabulary.frame.row(vocabulary.token_to_id[text], named=True)
    if (found := _counted(vocabulary, text)) is None:
        why = why_uncountable(vocabulary, text) or ABSENT
        raise ConfigError(f"{quote(text)} {why}, so it has no place.")
    return {"id": None, **found}


def _weight(placed: dict[str, Any]) -> int:
    return int(placed.get("weighted", placed["count"]))


def _times(placed: dict[str, Any]) -> str:
    return plural(_weight(placed), "weighted time" if "weighted" in placed else "time")
