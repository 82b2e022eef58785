"""Rank what marks one group of documents against another

DIR was built with --by FIELD or --by-source. The documents without a group are the group null.

examples:
  vocabframe keywords output spam             against all the rest
  vocabframe keywords output 2026 2025 --top 50
"""

import argparse

import vocabframe as vf
from vocabframe.cli import options
from vocabframe.cli.output import show

_SHOWN = 20


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="DIR", help="what build wrote")
    add("group", metavar="GROUP", help="a value of the field, or a source's path")
    add("other", nargs="?", metavar="OTHER", help="default: all other groups together")
    add("--top", type=int, metavar="N", help=f"default: {_SHOWN}, and with --json all")
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from vocabframe.inspection.keywords import spoken
    from vocabframe.show.tables import Columns, number, table

    rows = vf.keywords(args.folder, args.group, args.other, top=args.top)
    columns: Columns = {
        "count": ("count", number),
        "other_count": ("other", number),
        "g2": ("G²", number),
        "log_ratio": ("log ratio", number),
        "text": ("text", spoken),
    }
    facts = {"group": args.group, "other": args.other, "rows": rows.to_dicts() if args.json else []}
    show(args, facts, "\n".join(table(rows, columns, args.top or _SHOWN)))
    return 0
