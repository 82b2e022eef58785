"""A job is all that a command, or the function of its name, is asked: by flag, keyword or file."""

import functools
import glob
import inspect
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar, ParamSpec, Self, TypeVar, cast

from vocabframe.errors import ConfigError, Flag, Place, UsageError, system_reason, words_of
from vocabframe.settings.base import (
    Option,
    Setting,
    Settings,
    StrPath,
    argument,
    given,
    option,
    replace,
    switch,
    text,
    texts,
    whole,
)
from vocabframe.settings.checks import check_distinct, check_known, check_switch
from vocabframe.settings.reading import ReadOptions, RunConfig
from vocabframe.stored import JOB_VERSION, job_defaults

P = ParamSpec("P")
R = TypeVar("R")
J = TypeVar("J", bound="Job")
S = TypeVar("S", bound=Settings)
_HUB_NAME = re.compile(r"\w[\w.-]*(/[\w.-]+)?")

# Options that several jobs have.
SOURCES = argument(
    "a file, folder, archive, glob or URL, or - for standard input",
    "SOURCE",
    required=False,
    several=True,
    path="source",
    keys=("sources",),
    rivals="input",
)
CORPUS = replace(SOURCES, required=True)
RESULT = argument("the folder of a vocabulary or tokenizer that vocabframe made", "DIR")
RESULT = replace(RESULT, path="place", keys=("folder",))
ANY_TOKENIZER = argument(
    "a result's folder; or a tokenizer's file, its folder or its hub name",
    "DIR|TOKENIZER",
    path="tokenizer",
)
REVISION = text("a branch, tag or commit on the hub", "REF")
PAT_STR = text("how a tiktoken file cuts text: a regex, or gpt2 or gpt4", "REGEX")
OUT = option("write the result here", "DIR", path="place", command_default="output", common=True)
ID_KEY = texts("this key of the model's configs holds token IDs", "NAME", check_distinct)
COPY_KEY = texts("this key of the model's configs holds none", "NAME", check_distinct)
FORCE = switch("replace files that are not ours")
PRIVATE = option(
    "where the counts and the list of sources go, which are not to publish (default: OUT.private)",
    "DIR|none",
    path="place",
)
ITS_PRIVATE = replace(PRIVATE, help="a tokenizer's private folder, if it is not DIR.private")


class Flags(Settings):
    """Options that only the command line has. A function passes over these in a job file."""

    heading = "running"
    json: Setting[bool] = switch("print the result as JSON", common=True)
    quiet: Setting[bool] = switch(
        "print nothing but errors", short="-q", rivals="quiet", common=True
    )


class CorpusFlags(Flags):
    threads: int | None = whole("default: every core")


class Job(Settings):
    """Its docstring is the command's help.

    A job has the options of the settings that it derives from, each checked alone. They are held
    against each other by `part`, which may be after an earlier result has filled in what was not
    given.
    """

    flags: ClassVar[type[Flags]] = Flags
    file_only: ClassVar[Mapping[str, Option]] = {}  # further keys of its job file, for `part`

    @classmethod
    def _finish(cls) -> None:
        """A dataclass for each job would take a good part of the time of `--help`."""

    def _settle(self) -> None: ...

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        job = object.__new__(cls)
        vars(job).update({name: values[name] for name in cls.options if name in values})
        job.__post_init__()
        known = {name: getattr(job, name) for name in values if name in cls.options}
        job._set("_given", {name: values[name] for name in values if name in cls.file_only} | known)
        return job

    def replace(self, **changes: Any) -> Self:
        return self.of(self.given | changes)

    def part(self, kind: type[S]) -> S:
        """Its options of one kind, such as `RunConfig`. Those that it lacks take their defaults."""
        own = {name: getattr(self, name) for name in kind.options if name in self.options}
        return kind.pick(self.given | own)

    def has(self, *names: str) -> bool:
        """Whether any of these options was given, be it at its default."""
        return not self.given.keys().isdisjoint(names)

    def over(self, earlier: S) -> S:
        """These settings, changed by those of their options that were given."""
        return earlier.pick(vars(earlier) | self.given)

    def with_defaults(self, **defaults: Any) -> Self:
        return self.of(defaults | self.given)

    @property
    def given(self) -> dict[str, Any]:
        """The options that were given, be it at their default."""
        return dict(vars(self)["_given"])

    @property
    def files(self) -> list[Any]:
        """What its options name to be read beside the corpus. No output may replace these."""
        named = {name: getattr(self, name) for name, o in self.options.items() if o.path == "file"}
        return [
            path
            for name, value in named.items()
            for path in (value if self.options[name].repeats else [value])
        ]

    @classmethod
    def with_file(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """The values, over those of the job file that they name."""
        if "config" not in values:
            return dict(values)
        known = {**cls.file_only, **cls.flags.options, **cls.options}
        del known["config"]
        overridden = {known[name].rivals for name in values if name in known} - {None}
        version, filed = _read_job(values["config"], known)
        filed = {name: v for name, v in filed.items() if known[name].rivals not in overridden}
        asked = filed | dict(values)
        return job_defaults(cls.__name__, version, asked) | asked

    @classmethod
    def lacking(cls, values: Mapping[str, Any]) -> list[str]:
        """The required options for which neither a value nor a rival is given."""
        met = {each.rivals or name for name, each in cls.options.items() if name in values}
        needed = {name: each.rivals or name for name, each in cls.options.items() if each.required}
        return [name for name, need in needed.items() if need not in met]


class ReadingJob(Job, ReadOptions, RunConfig):
    heading = "reading"
    manifest: StrPath | None = option(
        "paths to read: one a line, as sha256sum lists them, or a result's manifest.parquet",
        "FILE",
        path="file",
        rivals="input",
    )


class CorpusJob(ReadingJob):
    heading = "running"
    flags: ClassVar[type[Flags]] = CorpusFlags
    config: StrPath | None = option(
        "the job in TOML; what is given beside it overrides it", "FILE", path="file", common=True
    )


def takes(kind: Callable[P, J]) -> Callable[[Callable[[J], R]], Callable[P, R]]:
    """Turns a function of a job into the public one, whose parameters are the job's options."""
    job = cast(type[J], kind)
    shown = {name: each for _, options in by_heading(job) for name, each in options.items()}
    in_order = [name for name, each in shown.items() if each.positional]

    def decorate(function: Callable[[J], R]) -> Callable[P, R]:
        @functools.wraps(function, ("__module__", "__name__", "__qualname__"))
        def public(*arguments: Any, **keywords: Any) -> R:
            if arguments and isinstance(arguments[0], job):  # from `call`
                return function(arguments[0])
            check_known(keywords, shown)
            if len(arguments) > len(in_order) or keywords.keys() & in_order[: len(arguments)]:
                raise TypeError(f"{function.__name__}() takes {', '.join(in_order)} by position")
            values = dict(zip(in_order, arguments, strict=False)) | keywords
            values = {n: shown[n].no_limit if v is None else v for n, v in values.items()}
            values = {n: v for n, v in values.items() if v is not None or shown[n].takes_none}
            if lacking := job.lacking(values := job.with_file(values)):
                raise UsageError(f"{function.__name__} needs {Flag(lacking[0])}.")
            return function(job.of(values))

        lines = [f"{name}: {help_of(each, in_python=True)}" for name, each in shown.items()]
        public.__doc__ = "\n".join([inspect.cleandoc(function.__doc__ or ""), "", *lines])
        parameters = [_parameter(name, each, "config" in shown) for name, each in shown.items()]
        vars(public)["__signature__"] = inspect.Signature(sorted(parameters, key=lambda p: p.kind))
        return public

    return decorate


def by_heading(*kinds: type[Settings]) -> list[tuple[str, dict[str, Option]]]:
    """The options that have a help: a job's own first, and those of every corpus last."""
    found: dict[str, dict[str, Option]] = {}
    for kind in kinds:
        for base in (base for base in kind.__mro__ if issubclass(base, Settings)):
            is_own = issubclass(base, Job) and "heading" not in vars(base)
            own = {name: o for name, o in base.own.items() if o.help and kind.options[name] is o}
            found.setdefault(Settings.heading if is_own else base.heading, {}).update(own)
    for heading in (ReadOptions.heading, RunConfig.heading):
        found[heading] = found.pop(heading, {})
    return [
        (heading, dict(sorted(own.items(), key=lambda pair: pair[1].is_flag)))  # arguments first
        for heading, own in found.items()
        if own
    ]


def help_of(each: Option, *, in_python: bool = False) -> str:
    if in_python:  # the signature has the defaults
        return f"False to {each.help}" if each.default is True else each.help
    default = each.default if each.command_default is None else each.command_default
    has_default = type(default) in (int, str)
    return each.help + "; repeatable" * each.repeats + f" (default: {default})" * has_default


def _parameter(name: str, each: Option, may_be_in_file: bool) -> inspect.Parameter:
    kinds = inspect.Parameter
    kind = kinds.POSITIONAL_OR_KEYWORD if each.positional else kinds.KEYWORD_ONLY
    default = kinds.empty if each.required and not may_be_in_file else each.default
    return inspect.Parameter(name, kind, default=default)


def _read_job(path: StrPath, known: Mapping[str, Option]) -> tuple[int, dict[str, Any]]:
    """The file's format version, and its options."""
    table, place = _read_toml(path), Place(os.fspath(path))
    if (version := table.pop("format_version", JOB_VERSION)) not in (1, JOB_VERSION):
        raise ConfigError(
            f"{place} has format_version {version!r}, and this release reads up to "
            f"{JOB_VERSION}. Upgrade vocabframe."
        )
    names = {key: name for name, each in known.items() for key in each.keys or [name]}
    values = {}
    try:
        check_known(table, names)
        for key, value in table.items():
            if (name := names[key]) in values:
                raise ConfigError(f"{' and '.join(known[name].keys)} are the same key. Keep one.")
            values[name] = known[name].checked(key, _value(key, value, known[name], path))
    except ConfigError as error:
        raise ConfigError(f"{place}: {words_of(error)}") from None
    return version, given(values)


def _read_toml(path: StrPath) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        advice = f"Check the path after {Flag('config')}."
        raise ConfigError(f"{Place(path)}: {system_reason(error)}. {advice}") from error
    except (ValueError, RecursionError) as error:
        # Before Python 3.14, tomllib has the line only in its message.
        line = re.search(r"\(at line (\d+), column \d+\)$", str(error))
        place = Place(path, int(line[1]) if line else None)
        raise ConfigError(f"{place}: this is not TOML in UTF-8: {error}. Mend the file.") from error


def _value(key: str, value: Any, each: Option, file: StrPath) -> Any:
    """A key's value as the keyword takes it."""
    is_list = each.several or each.repeats
    if each.metavar is None:
        return check_switch(key, value)
    if each.path is None or (isinstance(value, list) and each.check and not is_list):
        return value
    if not is_list:
        return _beside(file, key, value, each)
    names = value if isinstance(value, list) else [value]
    return as_paths([_beside(file, key, name, each) for name in names], each) or None


def _beside(file: StrPath, key: str, name: object, each: Option) -> str:
    """A path that starts at the job file's folder. URLs, `-` and names on the hub stay."""
    if not isinstance(name, str) or not name or "\0" in name:
        raise ConfigError(f"{key} is {name!r}. Give a path, in quotes.")
    is_none = name == "none" and (each.metavar or "").endswith("|none")
    if "://" in name or is_none or (name == "-" and each.path == "source"):
        return name
    folder, name = os.path.dirname(file), os.path.expanduser(name)
    joined = os.path.join(folder, name)
    if name in each.names and not os.path.isfile(joined):
        return name
    if os.path.lexists(joined):
        return joined
    if each.path == "tokenizer":
        is_remote = _HUB_NAME.fullmatch(name) and not os.path.lexists(name)
        return name if is_remote else os.path.abspath(joined)
    if each.path == "source" and glob.escape(name) != name:
        return os.path.join(glob.escape(folder), name)
    return joined


class _Named(str):
    """A path that cannot be taken for a document. `Path` would spoil a URL."""

    def __fspath__(self) -> str:
        return str(self)


def as_paths(names: Iterable[str], each: Option) -> list[str]:
    return [_Named(name) if each.path == "source" else name for name in names]


def call(function: Callable[..., R], job: Job) -> R:
    """A public function, on a job that is made already."""
    return function(job)
