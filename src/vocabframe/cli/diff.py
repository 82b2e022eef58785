"""Compare two vocabularies: their entries, corpora and settings

examples:
  vocabframe diff old new
  vocabframe diff old new --id-map ids.parquet
"""

import argparse

import vocabframe as vf
from vocabframe.cli import options
from vocabframe.cli.output import show


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("old", metavar="OLD", help="what build, harris or trim wrote")
    add("new", metavar="NEW", help="another such folder")
    add("--id-map", metavar="FILE", help="write old_id, new_id and text as Parquet")
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    result = vf.diff(args.old, args.new)
    text = str(result)
    if args.id_map is not None:
        result.save_id_map(args.id_map)
        text += f"\n\nWrote the ID map to {args.id_map}."
    show(args, result.facts if args.json else {}, text)
    return 0
