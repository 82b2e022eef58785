"""Several counts as one."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from vocabframe.artifacts.counts import Counts, from_ranking
from vocabframe.corpus.manifest import IS_ACCEPTED
from vocabframe.display import some
from vocabframe.errors import ConfigError, notify
from vocabframe.vocabulary import Ranking

Part = tuple[str, Callable[[], Counts]]  # a name, and how to open it


def merge(parts: Sequence[Part], total: Callable[[Iterable[pl.DataFrame]], Ranking]) -> Counts:
    """The counts of the parts' corpora, one after the other. `total` sums and ranks rows.

    One part is open at a time, since a process may hold only so many files.
    """
    if len(parts) == 1:
        return parts[0][1]()
    heads = [replace(opened(), _ranking=lambda: iter(()), _groups=None) for _, opened in parts]
    for head, (name, _) in zip(heads, parts, strict=True):
        if head._counted.mix:
            raise ConfigError(f"{name} is a mix already. Give it alone, or give its parts' counts.")
        if changes := differences(heads[0]._counted.rules, head._counted.rules):
            raise ConfigError(
                f"{parts[0][0]} and {name} were made under different scanner settings "
                f"({changes}). Count one of them again."
            )
    if sum(head.total_tokens for head in heads) >= 2**64:
        raise ConfigError("Together these counts pass 2^64 tokens. Merge fewer of them.")
    documents = {head._counted.documents for head in heads}
    if len(documents) > 1:
        notify("document counts are left out, since only some of the counts have them")
    _warn_of_repeats(heads)

    def frames() -> Iterator[pl.DataFrame]:
        for head, (name, opened) in zip(heads, parts, strict=True):
            if (part := opened()).corpus_id != head.corpus_id or part._counted != head._counted:
                raise ConfigError(f"{name} changed while it was read. Run the command again.")
            for frame in part._rows():
                yield frame if all(documents) else frame.drop("documents", strict=False)

    read = {name: value for head in heads for name, value in head._read.items()}
    return from_ranking(
        total(frames()),
        pl.concat(head.manifest for head in heads),
        replace(heads[0]._counted, documents=all(documents)),
        _dropped=dict(sorted(sum((Counter(head._dropped) for head in heads), Counter()).items())),
        _read={n: v for n, v in read.items() if all(h._read.get(n, v) == v for h in heads)},
        _inputs=tuple(file for head in heads for file in head._inputs),
    )


def differences(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> str:
    """Such as "lowercase False and True"; empty if the settings agree."""
    names = sorted({*ours, *theirs})
    return ", ".join(
        f"{name} {ours.get(name)!r} and {theirs.get(name)!r}"
        for name in names
        if ours.get(name) != theirs.get(name)
    )


def _warn_of_repeats(parts: Sequence[Counts]) -> None:
    sources = pl.concat(
        part.manifest.filter(IS_ACCEPTED, pl.col("bytes") > 0).unique("sha256", maintain_order=True)
        for part in parts
    )
    if again := sources.filter(~pl.col("sha256").is_first_distinct())["path"].to_list():
        notify(f"a source appears twice among the counts, and so is counted twice: {some(again)}")
