"""Show what changed between two vocabularies: entries, corpora and settings

examples:
  vocabframe diff old new
  vocabframe diff old new --id-map ids.parquet
  vocabframe diff openai-community/gpt2 tokenizer.json --exit-code
"""

import argparse

import vocabframe as vf
from vocabframe.cli import options
from vocabframe.cli.output import show, tell
from vocabframe.errors import GateError


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("old", metavar="OLD", help="a result's folder, a tokenizer.json or a hub name")
    add("new", metavar="NEW", help="another such")
    add("--id-map", metavar="FILE", help="write old_id, new_id and text as Parquet")
    add("--exit-code", action="store_true", help="exit 1 if an entry is added, removed or moved")
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    result = vf.diff(args.old, args.new)
    text = str(result)
    if args.id_map is not None:
        result.save_id_map(args.id_map)
        text += f"\n\nWrote the ID map to {args.id_map}."
    error = GateError("; ".join(result.failures)) if args.exit_code and result.failures else None
    show(args, result.facts if args.json else {}, text, error)
    if error:
        tell(f"failed: {error}")
    return 1 if error else 0
