"""Options for turning documents into tokens, for grouping them, and for choosing entries."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace as changed
from typing import Any, Self

from vocabframe.errors import ConfigError, Flag, require, words_of
from vocabframe.settings import checks
from vocabframe.settings.base import (
    Converted,
    Setting,
    Settings,
    StrPath,
    Texts,
    choice,
    option,
    replace,
    share,
    switch,
    text,
    texts,
    whole,
)
from vocabframe.settings.reading import GroupField

SCANNER_RULES = 1  # raised whenever the same text and settings could give other tokens
REQUIRED_RESERVED = ("<pad>", "<unk>", "<bos>", "<eos>")
NO_LIMIT = "none"  # as a max_size, since None stands for the default
STOP_LISTS = (
    *("chinese", "danish", "dutch", "english", "french", "german", "italian", "korean"),
    *("norwegian", "portuguese", "russian", "spanish", "swedish", "turkish"),
)
_SCANNERS = ("default", "whitespace", "chars", "unicode")
_NORMAL_FORMS = ("nfc", "nfkc", "nfd", "nfkd", "none")
_KINDS = ("word", "number", "symbol", "space", "newline")
_LONGEST_NGRAM = 16


def _normal_form(name: str, value: object) -> str:
    return checks.check_choice(name, str(value).lower(), _NORMAL_FORMS)


def _kinds(name: str, value: object) -> tuple[str, ...]:
    kinds = sorted(checks.check_distinct(name, value))
    return tuple(checks.check_choice(name, kind, _KINDS) for kind in kinds)


def _words_or_file(name: str, value: object) -> object:
    is_file = isinstance(value, str | os.PathLike)
    return value if is_file else tuple(sorted(checks.check_distinct(name, value)))


def _lengths(name: str, value: object) -> int | str:
    """N for 1 to N, and else a text such as "5-13"."""
    text = "-".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
    found = re.fullmatch(r"(?:([0-9]{1,2})-)?([0-9]{1,2})", text)
    if not found or not 1 <= (least := int(found[1] or 1)) <= int(found[2]) <= _LONGEST_NGRAM:
        raise ConfigError(
            f"{name} is {value!r}. Give lengths from 1 to {_LONGEST_NGRAM}: 2 counts tokens and "
            "pairs, and 5-13 those lengths alone."
        )
    return int(found[2]) if least == 1 else f"{least}-{int(found[2])}"


def _reserved(name: str, value: object) -> tuple[str, ...]:
    """A list that holds none of the four follows them."""
    texts = checks.check_in_order(name, value)
    return texts if {*texts} & {*REQUIRED_RESERVED} else (*REQUIRED_RESERVED, *texts)


def size(word: str) -> int | str:
    """Of a flag. argparse has this function's name in its error."""
    return NO_LIMIT if word.lower() == NO_LIMIT else int(word)


def _size_or_none(name: str, value: object) -> int | str:
    if isinstance(value, str) and value.lower() == NO_LIMIT:
        return NO_LIMIT
    try:
        return checks.check_whole(name, value, 0)
    except ConfigError as error:
        raise ConfigError(f"{words_of(error)} For no limit, pass {Flag(name, NO_LIMIT)}.") from None


class ScanConfig(Settings):
    """How documents become tokens. By now the stop words are read, and prepared as text is."""

    heading = "scanning"
    scanner: Setting[str] = choice(
        "how text becomes tokens", _SCANNERS, default="default", rivals="scanner"
    )
    pattern: str | None = text("take its matches as the tokens", "REGEX", rivals="scanner")
    words: bool | None = switch("lower case, with no blanks or signs", None, common=True)
    lowercase: Setting[bool] = switch("fold letter case", negatable=True, common=True)
    normalize: Setting[str] = replace(
        choice("the Unicode normal form", _NORMAL_FORMS, default="nfc", parse=str.lower),
        check=_normal_form,
    )
    drop_kind: Texts = texts("leave out this kind", "|".join(_KINDS), _kinds, choices=_KINDS)
    stop_words: Converted[StrPath | Iterable[str], tuple[str, ...] | None] = option(
        "leave out a list such as english, or a file's lines",
        "LANGUAGE|FILE",
        _words_or_file,
        path="file",
        names=STOP_LISTS,
    )
    stem: str | None = text("count stems, in a language such as english", "LANGUAGE")
    ngrams: Converted[int | str | tuple[int, int], int | str | None] = option(
        "count runs of 1 to N tokens, or of M to N", "N|M-N", _lengths
    )
    adjacent: bool | None = switch(
        "end runs at stop words, signs left out and paragraphs (default: yes)", None, negatable=True
    )
    icu: str | None = text("", "VERSION")  # behind the unicode scanner; by default the installed
    stemmer: str | None = text("", "VERSION")  # of PyStemmer, likewise

    def _settle(self) -> None:
        if self.pattern is not None and self.scanner != "default":
            raise ConfigError("A pattern takes the scanner's place. Give one of the two.")
        self._set("stop_words", self.stop_words or None)
        self._set("ngrams", None if self.ngrams == 1 else self.ngrams)
        self._set("adjacent", (self.ngrams and self.adjacent) or None)
        if self.scanner != "unicode":
            self._set("icu", None)
        elif self.icu is None:
            self._set("icu", require("icu4py", "unicode").icu_version)
        if self.stem is None:
            self._set("stemmer", None)
        elif self.stemmer is None:
            snowball = require("Stemmer", "words")
            checks.check_choice("stem", self.stem, snowball.algorithms())
            self._set("stemmer", snowball.version())

    @property
    def lengths(self) -> range:
        """Of the runs that are counted. A single token is a run of 1."""
        shortest, _, longest = str(self.ngrams or 1).rpartition("-")
        return range(int(shortest or 1), int(longest) + 1)

    @property
    def unfiltered(self) -> Self:
        """The scanner alone, which gives every token as it stands in the prepared text."""
        return changed(self, drop_kind=(), stop_words=None, stem=None)

    def as_json(self) -> dict[str, Any]:
        return {"scanner_rules": SCANNER_RULES, **super().as_json()}


class GroupConfig(GroupField):
    """Which documents are counted together. It is false if all are."""

    by_source: bool | None = switch("also count each file as a group", None, rivals="by")

    def _settle(self) -> None:
        self._set("by_source", self.by_source or None)
        if self.period and not self.by:
            raise ConfigError(
                f"{Flag('period')} needs a field of dates. Name it with {Flag('by')}."
            )
        if self.by and self.by_source:
            either = f"{Flag('by')} or {Flag('by_source', True)}"
            raise ConfigError(f"A document has one group. Give {either}, not both.")

    def __bool__(self) -> bool:
        return bool(self.by or self.by_source)


class VocabularyConfig(Settings):
    """Which types get an ID."""

    heading = "choosing"
    max_size: Setting[int | str] = option(
        "the most entries, reserved ones included",
        "N|none",
        _size_or_none,
        default=50_000,
        no_limit=NO_LIMIT,
        parse=size,
        common=True,
    )
    reserved: Texts = texts(
        "reserve this after <pad>, <unk>, <bos> and <eos>", "TEXT", _reserved, default=()
    )
    min_count: Setting[int] = whole("exclude rarer types", default=1, common=True)
    coverage: float | None = share("stop at this share of the non-blank tokens")
    min_docs: int | None = whole("exclude types in fewer documents")
    max_doc_share: float | None = share("exclude types in more of the documents")

    def _settle(self) -> None:
        for each in self.reserved:
            if self.reserved.count(each) > 1:
                raise ConfigError(f"The reserved string {each!r} is repeated. List it once.")
        if self.reserved[:4] != REQUIRED_RESERVED:
            raise ConfigError(
                f"reserved must begin with {', '.join(REQUIRED_RESERVED)}, in that order, "
                "if it holds any of them. Or list your own strings alone."
            )
        check_room(self.room, len(self.reserved), f"{len(self.reserved)} reserved entries")

    @property
    def limit(self) -> int | None:
        return self.max_size if isinstance(self.max_size, int) else None

    @property
    def room(self) -> int:
        """The most entries, which without a limit is the number of IDs."""
        return 2**32 - 1 if self.limit is None else self.limit

    @property
    def needs_documents(self) -> bool:
        return self.min_docs is not None or self.max_doc_share is not None


def check_room(max_size: int, least: int, fixed: str) -> None:
    if max_size < least:
        problem = f"max_size {max_size} is too small for the {fixed}, which it includes."
        raise ConfigError(f"{problem} Pass {Flag('max_size', least)} or more.")
