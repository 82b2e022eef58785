"""Pickles, and the migrations of what earlier releases stored.

A pickle names only `blank`, and holds a version and plain data, so that classes are free to move.
A class's `__reduce__` calls `pickled`, and its `__setstate__` calls `current`.
"""

import importlib
import io
import re
import sys
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import TYPE_CHECKING, Any

from vocabframe.errors import ArtifactError

if TYPE_CHECKING:
    import polars as pl

State = Mapping[str, Any]
PICKLE_VERSION = 2
JOB_VERSION = 2


def pickled(kind: type, **state: Any) -> tuple[Any, ...]:
    is_ours = kind.__module__.startswith("vocabframe.")  # and not a user's subclass
    return blank, (kind.__name__ if is_ours else kind,), {"version": PICKLE_VERSION, **state}


def blank(kind: str | type) -> Any:
    """An object that is yet to get its state."""
    if isinstance(kind, str):
        home = "vocabframe.settings.base" if kind == "FrozenDict" else "vocabframe"
        return blank(getattr(importlib.import_module(home), kind))
    return kind.__new__(kind)  # type: ignore[call-overload]


def current(name: str, state: State) -> State:
    """The state of a pickle of any release, as this one writes it."""
    version = state.get("version", 1)
    if version > PICKLE_VERSION:
        raise ArtifactError(f"This {name} was pickled by a later release. Upgrade vocabframe.")
    return state if version == PICKLE_VERSION else _FROM_VERSION_1[name](state)


def job_defaults(job: str, version: int, asked: State) -> dict[str, Any]:
    """The earlier defaults that a job file keeps by naming its `format_version`."""
    earlier = _JOBS_OF_VERSION_1.get(job) if version == 1 else None
    return dict(earlier(asked)) if earlier else {}


def as_lists(frame: "pl.DataFrame") -> dict[str, tuple[str, list[Any]]]:
    """By column, its type and values. Polars' own pickling hangs after a fork."""
    return {column.name: (repr(column.dtype), column.to_list()) for column in frame}


def from_lists(columns: Mapping[str, tuple[str, list[Any]]]) -> "pl.DataFrame":
    import polars as pl

    def dtype(name: str) -> Any:
        return pl.List(dtype(name[5:-1])) if name.startswith("List(") else getattr(pl, name)

    return pl.DataFrame([pl.Series(name, each, dtype(of)) for name, (of, each) in columns.items()])


def as_arrow_file(frame: "pl.DataFrame") -> bytes:
    """For frames that are too large for lists. `pl.read_ipc` opens it."""
    frame.write_ipc(file := io.BytesIO())
    return file.getvalue()


# Version 1 is that of releases 0.1.0 to 0.3.0, which pickled attributes and inner classes.


def _vocabulary(
    header: State, frame: "pl.DataFrame", _: None, files: State, digests: Any = ()
) -> Any:
    """These pickles call the class with its fields."""
    vocabulary, entries = blank("Vocabulary"), as_lists(frame)
    state = {"header": header, "entries": entries, "files": files, "digests": dict(digests)}
    vocabulary.__setstate__({"version": 2, **state})
    return vocabulary


def _counts(old: State) -> State:
    parts = vars(old["inside"]) if "inside" in old else {name[1:]: v for name, v in old.items()}
    return {
        "slices": [as_arrow_file(frame) for frame in parts["ranking"]()],
        "groups": parts["groups"] and [as_arrow_file(frame) for frame in parts["groups"]()],
        "manifest": as_lists(parts["manifest"]),
        "settings": parts["counted"].as_json(),
        **{name: parts[name] for name in ("dropped", "read")},
        **{name: old[name] for name in ("total_types", "total_tokens")},
    }


def _tokenizer(old: State) -> State:
    if "_codec" in old:  # of 0.1.0, where only the codec knew a BOS
        return {"source": old["_vocabulary"], "roles": {"opening": old["_codec"].opening}}
    roles = dict(zip(("opening", "eos_id", "pad_id"), old["roles"], strict=True))
    return {"source": old["source"], "roles": roles}


def _vectorizer(old: State) -> State:
    """None stood for the defaults of `build`, where it now stands for CountVectorizer's."""
    usual: dict[str, Any] = {"max_size": "none"}
    if old["extend"] in (None, "none"):
        scanner = {"scanner": "default"} if old["pattern"] is None else {}
        usual |= {**scanner, "lowercase": False, "normalize": "nfc"}
    new = dict.fromkeys(("words", "stem", "ngram_range", "min_df", "max_df", "max_features"))
    return {"attributes": new | dict(old) | {n: v for n, v in usual.items() if old[n] is None}}


def _scanning_job(asked: State) -> dict[str, Any]:
    """Runs passed over stop words, and no script was refused. Counts or a parent decide first."""
    if asked.keys() & {"counts", "extend"} and asked.get("extend") != "none":
        return {}
    return {"adjacent": False, "scanner": "default"}


def _build_job(asked: State) -> State:
    """The limit held for n-grams too, and an extension took over none of these."""
    unset = ("min_count", "coverage", "min_docs", "max_doc_share", "weights", "balance")
    counting = ("documents", "by", "period", "by_source")
    return {**_scanning_job(asked), **dict.fromkeys((*unset, *counting)), "max_size": 50_000}


_FROM_VERSION_1: dict[str, Callable[[State], State]] = {
    "Counts": _counts,
    "Tokenizer": _tokenizer,
    "Vectorizer": _vectorizer,
}


_NO_ROLES = {"eos_token": "none", "pad_token": "none"}


def _words_split(asked: State, splits: bool) -> dict[str, Any]:
    return {"split": "words"} if splits and not asked.get("counts") else {}


# By a job's class: from what was asked, the defaults of release 0.3.0 that have changed since.
_JOBS_OF_VERSION_1: dict[str, Callable[[State], State]] = {
    "EncodeJob": lambda asked: (
        {"bos": True, "eos": False, "allow_special": False}
        | ({"shuffle": "none"} if "weights" in asked else {})
    ),
    "BuildJob": _build_job,
    "SizesJob": lambda asked: {"adjacent": False} if "ngrams" in asked else {},
    "BpeJob": lambda asked: _NO_ROLES | _words_split(asked, True),
    "UnigramJob": lambda asked: _NO_ROLES | _words_split(asked, "digits" in asked),
    "CountJob": lambda asked: _scanning_job(asked) | _words_split(asked, "digits" in asked),
    "WordpieceJob": lambda asked: {"strip_accents": asked.get("lowercase"), "inner_forms": False},
    "RetrainJob": lambda _: {"inner_forms": False},
    "TrimJob": lambda _: {"alphabet": False},
}


class Attributes:
    """Takes the place of a class that is gone, until a migration has read its attributes."""

    def __init__(self, *_: Any) -> None: ...


# By a module that is gone, where each of its classes is now.
_MOVED = {
    "artifacts": {},
    "artifacts.counts": {"Counts": "counts.counts:Counts"},
    "artifacts.result": {"Vocabulary": "stored:_vocabulary"},
    "coding": {},
    "coding.api": {"Tokenizer": "encoding.tokenizer:Tokenizer"},
    "coding.codecs": dict.fromkeys(
        ("Backend", "FrequencyCodec", "HarrisCodec", "TrimmedCodec"), "stored:Attributes"
    ),
    "coding.tokenizer": {"Tokenizer": "encoding.tokenizer:Tokenizer"},
    "config": {"ScanConfig": "stored:Attributes"},
    "counted": {name: f"settings.counted:{name}" for name in ("CountKind", "Counted", "Mix")},
    "frozen": {"FrozenDict": "settings.base:FrozenDict"},
}


class _GoneModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if not (home := _MOVED[self.__name__.partition(".")[2]].get(name)):
            raise AttributeError(name)
        module, kind = home.split(":")
        return getattr(importlib.import_module(f"vocabframe.{module}"), kind)


sys.modules.update({f"vocabframe.{old}": _GoneModule(f"vocabframe.{old}") for old in _MOVED})


def options_shown(manifest: "pl.DataFrame") -> dict[str, Any]:
    """The options that a manifest proves, beside how each file was read. 0.1.0 stored none."""
    skipped, replaced = manifest["skipped_documents"].sum(), manifest["replacements"].sum()
    limits = manifest["reason"].str.extract(r"is longer than ([^;]*)").drop_nulls()
    return {
        "per_line": bool(manifest["reading"].str.starts_with("lines").any()),
        "on_error": "replace" if replaced else "skip" if skipped else "fail",
        **({"max_record_size": re.sub(",|bytes", "", limits[0])} if len(limits) else {}),
    }


def current_groups(names: "pl.Expr") -> "pl.Expr":
    """Release 0.2.0 named the group of a whole float 5.0, where later ones name it 5."""
    return names.str.replace(r"^(-?[0-9]+)\.0$", "$1")
