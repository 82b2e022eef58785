"""`compare`: the audits of several tokenizers on several sources, in one table."""

import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import polars as pl

from vocabframe.coding.opening import open_tokenizer
from vocabframe.corpus import Corpus, open_corpus, urls
from vocabframe.errors import ConfigError, CorpusError
from vocabframe.inspection.audit import audit_corpus, audited_codec, one_line
from vocabframe.inspection.figures import ratio
from vocabframe.settings import RunConfig
from vocabframe.settings.checks import check_choice, check_texts
from vocabframe.settings.inspecting import CompareJob
from vocabframe.settings.jobs import takes
from vocabframe.show.drawing import altair as _alt
from vocabframe.show.drawing import finished, tip
from vocabframe.show.tables import Columns, number, percent, table
from vocabframe.show.text import printable
from vocabframe.storage.outputs import check_work_dir

if TYPE_CHECKING:
    import altair

_SHOWN: Columns = {
    "tokens": ("tokens", number),
    "bytes_per_token": ("bytes/token", number),
    "tokens_per_word": ("tokens/word", number),
    "unknown_rate": ("unknown", percent),
    "byte_fallback_rate": ("fallback", percent),
    "unused_share": ("unused", percent),
    "renyi_efficiency": ("Rényi", percent),
}
_FIGURES = (*_SHOWN, "unused_entries", "bytes", "words")
_MOST_BARS = 300


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    frame: pl.DataFrame  # tokenizer, source, size, `_FIGURES` and, for parallel sources, cost
    gini: Mapping[str, float] | None = None  # of each tokenizer's costs

    @property
    def facts(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {"rows": self.frame.to_dicts(), "gini": self.gini and dict(self.gini)}

    def plot(self, figure: str | None = None) -> "altair.Chart":
        """Bars of one column: by default `cost` if there is one, else `bytes_per_token`."""
        figure = figure or ("cost" if self.gini else "bytes_per_token")
        check_choice("figure", figure, self.frame.columns[2:])
        if len(self.frame) > _MOST_BARS:
            raise ConfigError(f"A plot takes {_MOST_BARS} rows at most. Compare fewer sources.")
        alt, title = _alt(), figure.replace("_", " ")
        legend = {"orient": "bottom", "direction": "vertical", "title": None, "labelLimit": 480}
        bars = alt.Chart().mark_bar(cornerRadiusEnd=2)
        chart = bars.encode(
            alt.X(f"{figure}:Q", title=title),
            alt.Y("source:N", sort=None, title=None, axis={"labelLimit": 320}),
            alt.YOffset("tokenizer:N", sort=None),
            alt.Color("tokenizer:N", sort=None, legend=legend),
            tooltip=["tokenizer:N", "source:N", tip(figure, ",.4~f")],
        )
        chart = finished(chart, self.frame, f"{title.capitalize()} by source")
        return cast("altair.Chart", chart.properties(height=alt.Step(12)))

    def __repr__(self) -> str:
        columns: Columns = {"source": ("source", one_line), "tokenizer": ("tokenizer", one_line)}
        columns |= _SHOWN | ({"cost": ("cost", number)} if self.gini else {})
        # By source, so that the figures to compare stand one under the other.
        first_place = pl.col("index").min().over("source")
        lines = table(self.frame.with_row_index().sort(first_place, "index"), columns)
        if self.gini:
            first = one_line(self.frame["source"][0])
            lines += [
                "",
                f"Cost is tokens for each token of {first}. Its Gini, 0 if all are equal:",
            ]
            lines += [f"  {gini:.3f}  {one_line(name)}" for name, gini in self.gini.items()]
        return printable("\n".join(lines))


@takes(CompareJob)
def compare(job: CompareJob) -> Comparison:
    """Audit each tokenizer on each source. A mapping gives either its names in the table.

    `by_source` gives each file a row. With `parallel` the sources say the same thing, and each
    has a cost against the first.
    """
    named, run = _named(job.tokenizers, "tokenizer"), RunConfig.pick(job.given)
    if not named:
        raise ConfigError("No tokenizer was given. Name one or more.")
    corpora = _corpora(job.on, job.given, run, len(named))
    by_source = job.by_source or (job.parallel and len(corpora) == 1)
    if job.parallel and sum(map(_files, corpora.values())) < 2:
        raise ConfigError("parallel needs two sources or more. Name first the one that costs 1.")
    # All are opened first, so that a misspelt name does not cost the audits before it.
    codecs = {name: audited_codec(open_tokenizer(given)) for name, given in named.items()}

    rows: list[dict[str, Any]] = []
    with _each_notice_once():
        for (name, codec), (source, corpus) in product(codecs.items(), corpora.items()):
            found = audit_corpus(codec, corpus, run, name=source)
            for part in found.by_source.to_dicts() if by_source else [vars(found)]:
                path = part["path"] if by_source and corpus.documents is None else source
                keys = {"tokenizer": name, "source": path, "size": found.size}
                rows.append(keys | {figure: part[figure] for figure in _FIGURES})
    frame = pl.DataFrame(rows, infer_schema_length=None)
    frame = frame.with_columns(pl.col(pl.Null).cast(pl.Float64))
    return _with_costs(frame) if job.parallel else Comparison(frame)


def _with_costs(frame: pl.DataFrame) -> Comparison:
    if len(empty := frame.filter(tokens=0)):
        raise CorpusError(f"{empty['source'][0]} has no tokens, and so no cost. Leave it out.")
    frame = frame.with_columns(first=pl.first("tokens").over("tokenizer"))
    frame = frame.with_columns(cost=ratio(pl.col("tokens"), pl.col("first"))).drop("first")
    groups = frame.group_by("tokenizer", maintain_order=True).agg("tokens")
    return Comparison(frame, {name: _gini(tokens) for name, tokens in groups.iter_rows()})


def _gini(values: list[int]) -> float:
    """Half the mean difference of two values, as a share of the mean."""
    ranked, n = np.sort(np.array(values, np.float64)), len(values)
    return float(((2 * np.arange(n) - n + 1) * ranked).sum() / (n * ranked.sum()))


def _named(given: Any, noun: str) -> dict[str, Any]:
    if isinstance(given, Mapping):
        check_texts(f"{noun}s", list(given))
        return dict(given)
    named = {}
    for place, item in enumerate(given if isinstance(given, list | tuple) else [given], 1):
        name = os.fspath(item) if isinstance(item, str | os.PathLike) else f"{noun} {place}"
        name = printable(urls.shown(name) if urls.is_url(name) else name)
        if name in named:
            raise ConfigError(f"The {noun} {name} is named twice. Name each once.")
        named[name] = item
    return named


def _corpora(on: Any, options: Mapping[str, Any], run: RunConfig, passes: int) -> dict[str, Corpus]:
    corpora = {}
    if (manifest := options.get("manifest")) is not None:
        corpora[printable(os.fspath(manifest))] = open_corpus(None, options)
        check_work_dir(run.work_dir, None, next(iter(corpora.values())).sources)
    for name, source in _named([] if on is None else on, "source").items():
        corpus = corpora[name] = open_corpus(source, {**options, "manifest": None})
        check_work_dir(run.work_dir, source, corpus.sources)
    if not corpora:
        raise CorpusError("No source was given. Name the text to compare the tokenizers on.")
    for name, corpus in corpora.items():
        if passes > 1 and _is_read_once(corpus):
            raise CorpusError(
                f"{name} can be read only once, and each tokenizer reads it. Put it in a file."
            )
    return corpora


def _files(corpus: Corpus) -> int:
    return max(sum(not source.ignored for source in corpus.sources), 1)


def _is_read_once(corpus: Corpus) -> bool:
    pipes = (
        s.size is None and not s.ignored and not urls.is_url(s.location) for s in corpus.sources
    )
    return isinstance(corpus.documents, Iterator) or any(pipes)


@contextmanager
def _each_notice_once() -> Iterator[None]:
    """What was passed over in a source is the same for every tokenizer."""
    told: set[str] = set()
    show = warnings.showwarning

    def show_if_new(message: Warning | str, *place: Any, **more: Any) -> None:
        if str(message) not in told:
            told.add(str(message))
            show(message, *place, **more)

    with warnings.catch_warnings():
        warnings.showwarning = show_if_new
        yield
