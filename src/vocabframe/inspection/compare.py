"""`compare`: the audits of several tokenizers on several sources, in one table."""

import os
import statistics
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import polars as pl

from vocabframe.corpus import Batch, Corpus, open_corpus, urls
from vocabframe.counts.counts import place_of
from vocabframe.encoding.opening import open_tokenizer
from vocabframe.engine.threads import path_and_group
from vocabframe.errors import ConfigError, CorpusError, Flag, Place, VocabframeWarning, notify
from vocabframe.inspection.audit import audited_codec, figures, narrowed
from vocabframe.inspection.figures import ratio
from vocabframe.settings import GroupConfig, RunConfig
from vocabframe.settings.checks import check_choice, check_texts
from vocabframe.settings.inspecting import CompareJob
from vocabframe.settings.jobs import takes
from vocabframe.settings.resizing import ScoreJob
from vocabframe.show.drawing import altair as _alt
from vocabframe.show.drawing import finished, tip
from vocabframe.show.tables import table
from vocabframe.show.text import byte_size, one_line, printable, some
from vocabframe.storage.outputs import check_work_dir
from vocabframe.tokenizer.usage import Usage, UsageTally

if TYPE_CHECKING:
    import altair

_SHOWN = (
    *("tokens", "bytes_per_token", "tokens_per_word", "unknown_rate", "lost_share"),
    *("byte_fallback_rate", "unused_share", "renyi_efficiency"),
)
_FIGURES = (*_SHOWN, "unused_entries", "bytes", "words")
_MOST_BARS = 300


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    frame: pl.DataFrame  # tokenizer, source, size, `_FIGURES` and, for parallel sources, cost
    gini: Mapping[str, float] | None = None  # of each tokenizer's costs
    baseline: str | None = None  # the source or group that costs 1
    by_group: pl.DataFrame | None = None  # with `by`: as `frame`, with `group` and any cost

    @property
    def facts(self) -> dict[str, Any]:
        """What `--json` prints."""
        gini = self.gini and dict(self.gini)
        facts = {"rows": self.frame.to_dicts(), "gini": gini, "baseline": self.baseline}
        return facts | {"by_group": None if self.by_group is None else self.by_group.to_dicts()}

    def plot(self, figure: str | None = None) -> "altair.Chart":
        """Bars of one column: by default `cost` if there is one, else `bytes_per_token`."""
        figure = figure or ("cost" if self.gini else "bytes_per_token")
        rows, part = self.frame, "source"
        if self.by_group is not None:
            part, name = "group", pl.col("group").fill_null("null")
            is_one = self.frame["source"].n_unique() == 1
            rows = self.by_group.with_columns(
                group=name if is_one else pl.col("source") + ": " + name
            )
        check_choice("figure", figure, [name for name in rows.columns[2:] if name != "group"])
        if len(rows) > _MOST_BARS:
            raise ConfigError(f"A plot takes {_MOST_BARS} rows at most. Compare fewer {part}s.")
        alt, title = _alt(), figure.replace("_", " ")
        legend = {"orient": "bottom", "direction": "vertical", "title": None, "labelLimit": 480}
        bars = alt.Chart().mark_bar(cornerRadiusEnd=2)
        chart = bars.encode(
            alt.X(f"{figure}:Q", title=title),
            alt.Y(f"{part}:N", sort=None, title=None, axis={"labelLimit": 320}),
            alt.YOffset("tokenizer:N", sort=None),
            alt.Color("tokenizer:N", sort=None, legend=legend),
            tooltip=["tokenizer:N", f"{part}:N", tip(figure, ",.4~f")],
        )
        chart = finished(chart, rows, f"{title.capitalize()} by {part}")
        return cast("altair.Chart", chart.properties(height=alt.Step(12)))

    def __repr__(self) -> str:
        lines = _table(self.frame)
        if self.by_group is not None:
            lines += ["", "By group:", *_table(self.by_group)]
        if self.gini:
            unit = f"Cost is tokens for each token of {one_line(self.baseline)}."
            lines += ["", f"{unit} Its Gini, 0 if all are equal:"]
            lines += [f"  {gini:.3f}  {one_line(name)}" for name, gini in self.gini.items()]
        return printable("\n".join(lines))


def _table(rows: pl.DataFrame) -> list[str]:
    """By source and group, so that the figures to compare stand one under the other."""
    parts = [name for name in ("source", "group") if name in rows]
    columns = [name for name in (*parts, "tokenizer", *_SHOWN, "cost") if name in rows]
    return table(rows.with_row_index().sort(pl.col("index").min().over(parts), "index"), columns)


@takes(CompareJob)
def compare(job: CompareJob) -> Comparison:
    """Audit each tokenizer on each source. A mapping gives either its names in the table.

    `by_source` gives each file a row, and `by` each group one in `by_group`. With `parallel` the
    sources, or the groups, say the same thing, and each has a cost against `baseline`.
    """
    named, run = by_name(job.tokenizers, "tokenizer"), job.part(RunConfig)
    if not named:
        raise ConfigError("No tokenizer was given. Name one or more.")
    job.part(GroupConfig)  # refuses a period without its field
    corpora, part = named_corpora(job, len(named)), "group" if job.by else "source"
    by_source = job.by_source or (job.parallel and len(corpora) == 1 and not job.by)
    if job.parallel and job.by and len(corpora) > 1:
        raise ConfigError(f"With {Flag('by')}, the groups are the languages. Give one source.")
    files = (source for corpus in corpora.values() for source in corpus.sources)
    if job.parallel and not job.by and max(sum(not f.ignored for f in files), len(corpora)) < 2:
        raise ConfigError("parallel needs two sources or more. Name first the one that costs 1.")
    # All are opened first, so that a misspelt name does not cost the audits before it.
    codecs = {name: audited_codec(open_tokenizer(given)) for name, given in named.items()}

    rows: dict[str, list[pl.DataFrame]] = {"source": [], "group": []}
    lines, baseline = _Lines(), None
    with warnings.catch_warnings():
        for name, codec in codecs.items():
            is_checked = job.parallel and baseline is None  # the texts are the same for all
            for source, corpus in corpora.items():
                key = "path" if by_source and corpus.documents is None else "corpus"
                language = pl.col("group" if job.by else key)
                watch = partial(lines.add, source, language) if is_checked else None
                usage = Usage(corpus, UsageTally(codec), run, source, watch)
                size = pl.lit(len(usage.entries), pl.Int64).alias("size")
                names = pl.lit(name).alias("tokenizer"), pl.col(key).alias("source"), size
                rows["source"].append(figures(usage, key).select(*names, *_FIGURES))
                if job.by:
                    groups = figures(usage, "group").with_columns(pl.lit(source).alias(key))
                    rows["group"].append(groups.select(*names, "group", *_FIGURES))
            if is_checked:
                sizes = dict(pl.concat(rows[part])[part, "bytes"].rows())
                _check_parallel(sizes, lines.counts)
                baseline = _baseline(list(sizes), job.baseline)
            # What was passed over in a source is the same for every tokenizer.
            warnings.simplefilter("ignore", VocabframeWarning)
    frames, gini = {key: narrowed(pl.concat(each)) for key, each in rows.items() if each}, None
    if baseline is not None:
        frames[part], gini = _with_costs(frames[part], part, baseline)
    return Comparison(frames["source"], gini, baseline, frames.get("group"))


class _Lines:
    """Counts the lines of each language. A document's last line needs no line end."""

    def __init__(self) -> None:
        self.counts = Counter[str]()
        self._last = ""  # character of a document that goes on

    def add(self, source: str, language: pl.Expr, batch: Batch) -> None:
        texts = pl.Series(batch.texts)
        ends = self._last + texts.str.tail(1)
        lines = texts.str.count_matches("\n") + (~ends.str.ends_with("\n") & (not batch.more))
        self._last = ends[-1][-1:] if batch.more else ""
        rows = pl.DataFrame({"corpus": source, "group": pl.Series(batch.groups), "lines": lines})
        rows = rows.with_columns(path_and_group(pl.col("group")))
        self.counts.update(dict(rows.group_by(language).agg(pl.sum("lines")).rows()))


def _check_parallel(sizes: Mapping[str, int], lines: Mapping[str, int]) -> None:
    if None in sizes:
        raise CorpusError("Some documents have no group, and so no language. Leave them out.")
    median = statistics.median(sizes.values())
    for source, size in sizes.items():
        if size < median / 10:
            raise CorpusError(
                f"{Place(source)} has {byte_size(size)}, under a tenth of the median of "
                f"{byte_size(median)}, so it is no translation of the others. "
                f"Leave it out, or pass it to {Flag('exclude')}."
            )
    usual = statistics.mode(lines[source] for source in sizes)
    if odd := [f"{source} has {lines[source]:,}" for source in sizes if lines[source] != usual]:
        like = next(source for source in sizes if lines[source] == usual)
        notify(
            "assumed",
            f"the sources differ in their numbers of lines, and may not say the same: {like} has "
            f"{usual:,}, but {some(odd)}",
        )


def _baseline(sources: list[str], given: object) -> str:
    """The source of this name, or else the one file whose path is or ends in it."""
    if given is None:
        return sources[0]
    (name,) = by_name([given], "source")
    same = [source for source in sources if os.path.abspath(source) == os.path.abspath(name)]
    found = same or [source for source in sources if source.endswith(f"/{name}")]
    if len(found) != 1:
        raise ConfigError(f"{Flag('baseline')} must name one of: {some(found or sources, 9)}.")
    return found[0]


def _with_costs(
    frame: pl.DataFrame, part: str, baseline: str
) -> tuple[pl.DataFrame, dict[str, float]]:
    """And each tokenizer's Gini."""
    if len(empty := frame.filter(tokens=0)):
        raise CorpusError(f"{place_of(empty[part][0])} has no tokens, so no cost. Leave it out.")
    unit = pl.col("tokens").filter(pl.col(part) == baseline).first().over("tokenizer")
    each = frame.group_by("tokenizer", maintain_order=True).agg("tokens")
    gini = {name: _gini(tokens) for name, tokens in each.iter_rows()}
    return frame.with_columns(cost=ratio(pl.col("tokens"), unit)), gini


def _gini(values: list[int]) -> float:
    """Half the mean difference of two values, as a share of the mean."""
    spread = sum((2 * at - len(values) + 1) * value for at, value in enumerate(sorted(values)))
    return spread / (len(values) * sum(values))


def by_name(given: Any, noun: str) -> dict[str, Any]:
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


def named_corpora(job: CompareJob | ScoreJob, passes: int = 1) -> dict[str, Corpus]:
    corpora, work_dir = {}, job.part(RunConfig).work_dir
    if job.manifest is not None:
        corpus = corpora[printable(os.fspath(job.manifest))] = open_corpus(None, job, job.manifest)
        check_work_dir(work_dir, corpus.sources)
    for name, source in by_name([] if job.on is None else job.on, "source").items():
        corpus = corpora[name] = open_corpus(source, job)
        check_work_dir(work_dir, corpus.sources)
    if not corpora:
        raise CorpusError("No source was given. Name the text to compare the tokenizers on.")
    for name, corpus in corpora.items():
        if passes > 1 and _is_read_once(corpus):
            raise CorpusError(
                f"{place_of(name)} can be read only once, and each tokenizer reads it. "
                "Put it in a file."
            )
    return corpora


def _is_read_once(corpus: Corpus) -> bool:
    pipes = (
        s.size is None and not s.ignored and not urls.is_url(s.location) for s in corpus.sources
    )
    return isinstance(corpus.documents, Iterator) or any(pipes)
