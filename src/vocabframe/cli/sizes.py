"""Show what each size of vocabulary would give

It takes what an earlier command wrote, or counts a corpus once.

examples:
  vocabframe sizes output                      coverage, or a BPE's compression, against size
  vocabframe sizes corpus/ --lowercase --at 8000 --at 32000
  vocabframe sizes corpus/ --harris            compression from 2048 to 16384 segments
"""

import argparse
from typing import TYPE_CHECKING

import vocabframe as vf
from vocabframe.cli import options
from vocabframe.cli.output import show
from vocabframe.settings import ScanOptions

if TYPE_CHECKING:
    import polars as pl


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sources", nargs="*", metavar="DIR|SOURCE", help="a result, a counts file, or a corpus")
    add("--at", type=int, action="append", metavar="N", help="a size, or segments; repeatable")
    add("--harris", action="store_true", help="learn a Harris vocabulary at each size")
    options.add_json(parser)
    options.add_scan_options(parser)
    options.add_corpus_options(parser)


def run(args: argparse.Namespace) -> int:
    sources, settings = options.sources(args), options.corpus_options(args, ScanOptions)
    frame = vf.sizes(sources, at=args.at, harris=args.harris, config=args.config, **settings)
    tables = {"segments": _sweep, "merges": _merges, "coverage": _coverage}
    (lines,) = (table(frame) for column, table in tables.items() if column in frame.columns)
    show(args, {"sizes": frame.to_dicts()}, "\n".join(lines))
    return 0


def _coverage(frame: "pl.DataFrame") -> list[str]:
    from vocabframe.show.tables import Columns, number, percent, table

    columns: Columns = {
        "size": ("size", number),
        "coverage": ("coverage", percent),
        "unknown_rate": ("unknown", percent),
        "least_count": ("least count", number),
    }
    return ["Coverage is of the non-blank tokens, and unknown of all.", *table(frame, columns)]


def _merges(frame: "pl.DataFrame") -> list[str]:
    from vocabframe.show.tables import number, table

    return table(frame, {name: (name.replace("_per_", "/"), number) for name in frame.columns})


def _sweep(frame: "pl.DataFrame") -> list[str]:
    from vocabframe.methods.harris.method import LEVEL
    from vocabframe.show.tables import Columns, number, percent, table

    columns: Columns = {
        **{name: (name, number) for name in ("segments", "size", "tokens")},
        "bytes_per_token": ("bytes/token", number),
        "saving": ("tokens saved per 1,024 segments", percent),
    }
    lines, level = table(frame, columns), frame.filter("levelled")["segments"]
    if len(level):
        lines.append(
            f"Compression levels off at {level[0]:,} segments: "
            f"1,024 more save under {LEVEL:.0%} of the tokens."
        )
    elif len(frame) > 1:
        lines.append(
            f"Compression has not levelled off: each 1,024 still save {LEVEL:.0%} or more."
        )
    return lines
