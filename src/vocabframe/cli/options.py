"""The flags that several commands share."""

import argparse
import sys
from typing import Any

from vocabframe import settings
from vocabframe.errors import notify


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def add_sources(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="*",
        metavar="SOURCE",
        help="a file, folder, archive, glob or URL, or - for standard input",
    )


def add_corpus_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading").add_argument
    add("--manifest", metavar="FILE", help="paths to read, one a line, or as sha256sum lists them")
    add(
        "--text-field",
        action="append",
        metavar="NAME",
        help="the column or dotted path that holds the text; repeat it for several",
    )
    add("--count-field", metavar="NAME", help="the column that says how often each text counts")
    add("--exclude", action="append", metavar="GLOB", help="pass over what matches; repeatable")
    add("--format", choices=settings.FORMATS, help="default: by each file's suffix")
    add("--encoding", metavar="NAME", help="such as cp1252 (default: UTF-8 or UTF-16)")
    add("--delimiter", metavar="C", help="between a table's cells: one character, or tab")
    add("--header", metavar="N|none", help="the header's line; with none, columns are 1, 2, ...")
    add(
        "--quoting",
        choices=settings.QUOTING,
        help="whether quotes wrap a table's cells or are text",
    )
    add("--on-error", choices=settings.ON_ERROR, help="for a bad document (default: fail)")
    add("--max-skipped", type=float, metavar="F", help="fail if a larger share of them is skipped")
    add("--per-line", action="store_true", default=None, help="each line of text is a document")
    add("--max-record-size", metavar="SIZE", help="of a record or unbroken run (default: 256MiB)")
    add("--max-json-depth", type=int, metavar="N", help="of nesting in JSON (default: 200)")
    add = parser.add_argument_group("running").add_argument
    add("--threads", type=positive, metavar="N", help="default: every core")
    add("--memory-limit", metavar="SIZE", help="spill to disk past this (default: half of memory)")
    add("--work-dir", metavar="DIR", help="keep finished shards here, and resume from them")
    add("--ray", metavar="ADDRESS", help='count on a Ray cluster; "local" starts one')


def add_scan_options(parser: argparse.ArgumentParser, *, documents: bool = False) -> None:
    add = parser.add_argument_group("scanning").add_argument
    add("--scanner", choices=settings.SCANNERS, help="how text becomes tokens")
    add("--pattern", metavar="REGEX", help="take this pattern's matches as the tokens")
    add("--lowercase", action=argparse.BooleanOptionalAction, help="default: letter case stays")
    add("--normalize", choices=settings.NORMAL_FORMS, type=str.lower, help="default: nfc")
    add("--drop-kind", action="append", choices=settings.KINDS, help="leave it out; repeatable")
    add("--stop-words", metavar="FILE", help="leave out these types, listed one a line")
    add("--ngrams", type=int, metavar="N", help="also count runs of up to N tokens")
    if documents:
        add("--by", metavar="FIELD", help="also count by the groups that this column names")
        add("--by-source", action="store_true", default=None, help="or with each file as a group")
        add("--documents", action="store_true", default=None, help="count each type's documents")


def corpus_options(args: argparse.Namespace, known: type = settings.CorpusOptions) -> Any:
    """The keywords for the function that a command calls."""
    found = {name: getattr(args, name, None) for name in known.__annotations__}
    if (
        settings.RunConfig.pick(found).memory_limit or settings.LEAST_MEMORY
    ) < settings.LEAST_MEMORY:
        notify(
            "memory",
            f"a run may need at least {settings.LEAST_MEMORY // 10**6}MB; a lower --memory-limit "
            "only makes the counts spill sooner",
        )
    shown = not args.quiet and (args.progress or sys.stderr.isatty())
    return settings.given(found | {"progress": shown})


def sources(args: argparse.Namespace, *, required: bool = True) -> Any:
    """The command's sources as paths, or None if it has only a manifest or nothing."""
    if required and not args.sources and args.manifest is None:
        args.usage_error("give a SOURCE or a --manifest")
    return [Named(source) for source in args.sources] or None


class Named(str):
    """A path that cannot be taken for a document. `Path` would spoil a URL."""

    def __fspath__(self) -> str:
        return str(self)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)
