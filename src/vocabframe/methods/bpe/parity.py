"""Parity-aware BPE: each merge is the commonest pair of the language that pays most.

What a language pays is the number of tokens in its translation of one text.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import count
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import Any, Self

import polars as pl
import pyarrow as pa

from vocabframe.corpus import open_corpus
from vocabframe.counts.counts import Counts, NamedCounts, from_ranking
from vocabframe.errors import ConfigError, CorpusError, Flag, Place, notify
from vocabframe.learners import sampling
from vocabframe.methods.bpe import learning
from vocabframe.methods.bpe.settings import BpeConfig
from vocabframe.native.merge import Words
from vocabframe.settings import FORMAT_VERSION, StrPath
from vocabframe.show.text import plural, printable, some
from vocabframe.storage.parquet import StoredTable, damaged, write_parquet
from vocabframe.tokenizer.pretokens import PretokenTally
from vocabframe.vocabulary import merge_counts, rank

FILE = "parity.parquet"
_UNEQUAL = 1.2  # times the cheapest language's tokens
_SCHEMA = {"language": pl.String, "parallel": pl.Boolean, "text": pl.String, "count": pl.UInt64}


def count_parallel(
    paths: Sequence[StrPath], tally: PretokenTally, encoding: str | None
) -> dict[str, Counts]:
    """Each file's pre-tokens, by as much of the end of its path as tells the files apart."""
    whole = [Path(os.path.abspath(path)).parts for path in paths]
    depth = next(n for n in count(1) if len({parts[-n:] for parts in whole}) == len(set(whole)))
    found: dict[str, Counts] = {}
    for path, parts in zip(paths, whole, strict=True):
        name = printable("/".join(parts[-depth:]))
        if name in found:
            raise ConfigError(
                f"{Place(path)} is given twice. Put one language's files in one folder or glob."
            )
        counts = found[name] = _count_lines(Path(path), tally, encoding)
        lines, expected = counts.total_documents, next(iter(found.values())).total_documents
        if lines != expected:
            raise CorpusError(
                f"{Place(path)} has {plural(lines, 'line')}, and "
                f"{printable(os.fsdecode(paths[0]))} has {expected:,}. "
                f"Give {Flag('parity')} translations of one text, line for line."
            )
        if not counts.total_tokens:
            raise CorpusError(f"{Place(path)} has no text. Give a translation of the others.")
    return found


def _count_lines(path: Path, tally: PretokenTally, encoding: str | None) -> Counts:
    """Without the engine, which takes longer to start than such a short text takes to count."""
    corpus = open_corpus(path, {"per_line": True, "encoding": encoding})
    types = [tally.types(batch.counted()) for batch in corpus.batches(tally.cut)]
    ranked = rank(merge_counts([tally.schema.to_frame(), *types]))
    inputs = tuple(corpus.sources)
    return from_ranking(lambda: iter([ranked]), corpus.manifest(), tally.counted, inputs=inputs)


@dataclass(frozen=True)
class Languages:
    """All that the merges are learned from, which the result keeps for `verify`."""

    rows: pl.DataFrame  # `_SCHEMA`: the pre-tokens of each source, and of its parallel text
    left_out: sampling.LeftOut | None

    @classmethod
    def of(cls, parts: Sequence[NamedCounts], parallel: dict[str, Counts], most: int) -> Self:
        """The sources share `most` bytes evenly, and a small one leaves its rest to the others."""
        sizes = [sampling.text_size(opened()) for _, opened in parts]
        if 0 in sizes:
            raise ConfigError(f"{parts[sizes.index(0)][0]} has no text to learn from. Give some.")
        shares = [0] * len(parts)
        for done, at in enumerate(sorted(range(len(parts)), key=sizes.__getitem__)):
            shares[at] = min(sizes[at], (most - sum(shares)) // (len(parts) - done))
        rows, rests = [], []
        for (_, opened), size, share, name in zip(parts, sizes, shares, parallel, strict=True):
            counts = opened()
            rests += [sampling.left_out(counts, share)] if share < size else []
            texts = sampling.kept(counts, share) if share < size else counts.frame
            for is_parallel, each in enumerate((texts, parallel[name].frame)):
                labelled = each.with_columns(language=pl.lit(name), parallel=bool(is_parallel))
                rows.append(labelled.select(*_SCHEMA))
        return cls(pl.concat(rows), sampling.LeftOut.together(rests))

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        stored = StoredTable(Path(FILE), content)
        with stored.reporting():
            if (rows := stored.read()).schema != _SCHEMA:
                raise damaged(stored.path, "it has other columns")
            rest = stored.header["left_out"]
            return cls(rows, rest and sampling.LeftOut(**rest))

    def as_bytes(self) -> bytes:
        sink, rest = pa.BufferOutputStream(), self.left_out and asdict(self.left_out)
        write_parquet(sink, [self.rows], {"format_version": FORMAT_VERSION, "left_out": rest})
        return bytes(sink.getvalue())

    def problems(self, counts: Counts) -> Iterator[str]:
        """The sources' rows are a part of the counts, and with what was left out, all of them."""
        own = self.rows.filter(parallel=False).group_by("text").agg(own=pl.sum("count"))
        fits = pl.col("own") <= pl.col("count")
        found = sum(len(frame.join(own, on="text").filter(fits)) for frame in counts.batches())
        tokens = int(own["own"].sum()) + (self.left_out.tokens if self.left_out else 0)
        if (found, tokens) != (len(own), counts.total_tokens):
            yield f"{FILE} does not add up to counts.parquet."


@dataclass(eq=False)
class _Language:
    name: str
    words: Words
    parallel: Words
    cost: int


class _Dearest:
    """`Words` for the merge loop, which so chooses by one language and merges in all."""

    def __init__(self, languages: list[_Language], min_count: int) -> None:
        self._holders, self._min_count = [languages] * 256, min_count
        self.open = list(languages)  # one whose pairs are used up gets none from later merges
        self.chosen: list[str] = []

    def take_commonest(self) -> tuple[int, int, int] | None:
        while self.open:
            self._turn = max(self.open, key=attrgetter("cost"))
            if (found := self._turn.words.take_commonest()) and found[2] >= self._min_count:
                return found
            self.open.remove(self._turn)
        return None

    def merge(self, left: int, right: int, token: int) -> int:
        self.chosen.append(self._turn.name)
        saved, holders = 0, []
        # Most tokens are of one language, and a pair can only be where both its parts are.
        for language in min(self._holders[left], self._holders[right], key=len):
            own = language.words.merge(left, right, token)
            parallel = language.parallel.merge(left, right, token)
            saved, language.cost = saved + own, language.cost - parallel
            if own or parallel:
                holders.append(language)
        self._holders.append(holders)
        return saved


def learn(
    counts: Counts, languages: Languages, config: BpeConfig
) -> tuple[pl.DataFrame, dict[str, Any]]:
    """As `learning.learn`, with each merge's `language`; and what the header says of each."""
    opened = []
    for (name,), rows in languages.rows.partition_by("language", as_dict=True).items():
        texts = rows.filter(parallel=False), rows.filter("parallel")
        cost = int((texts[1]["text"].str.len_bytes() * texts[1]["count"]).sum())
        words, parallel = (learning.open_pretokens(each, "count") for each in texts)
        opened.append(_Language(name, words, parallel, cost))
    dearest = _Dearest(opened, config.min_count)
    merges = learning.choose(dearest, config, config.merges)
    told = [
        {
            "language": each.name,
            "tokens": each.cost,
            "merges": dearest.chosen.count(each.name),
            "ran_out": each not in dearest.open,
        }
        for each in opened
    ]
    if languages.left_out:
        uses = learning.encoded_uses(counts, merges)
    else:
        uses = {"count": learning.uses_of(counts, "count", merges, [m.saved for m in merges])}
    header = {"languages": told} | learning.left_out(languages.left_out)
    return learning.as_entries(merges, uses, language=dearest.chosen), header


def tell_of_gaps(languages: list[dict[str, Any]]) -> None:
    cheapest, *_, dearest = sorted(languages, key=itemgetter("tokens"))
    if spent := [each["language"] for each in languages if each["ran_out"]]:
        notify("small_corpus", f"no pair was left to merge for {some(spent)}; give it more text")
    if (ratio := dearest["tokens"] / cheapest["tokens"]) > _UNEQUAL:
        notify(
            "unequal_costs",
            f"{dearest['language']} still takes {ratio:.2f} times the tokens of "
            f"{cheapest['language']}; check that the {Flag('parity')} files are in the order of "
            f"the sources, or raise {Flag('max_size')}",
        )
