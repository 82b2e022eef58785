"""Write a vocabulary for another tool, with the same IDs

examples:
  vocabframe export output --format huggingface --out for_hf/tokenizer.json
  vocabframe export output --format tiktoken --out bpe.tiktoken      and bpe.tiktoken.json
  vocabframe export output --format csv --out vocabulary.csv
"""

import argparse

import vocabframe as vf
from vocabframe.cli import options
from vocabframe.cli.output import add_force, show
from vocabframe.settings import EXPORT_FORMATS
from vocabframe.show.text import plural


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="what build, harris or trim wrote")
    parser.add_argument("--format", required=True, choices=EXPORT_FORMATS, help="whom it is for")
    parser.add_argument("--out", required=True, metavar="FILE", help="the file to write")
    add_force(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    vocabulary = vf.load(args.folder)
    vf.export(vocabulary, format=args.format, out=args.out, force=args.force)
    facts = {"format": args.format, "out": args.out, "size": len(vocabulary)}
    show(args, facts, f"Wrote {plural(len(vocabulary), 'entry', 'entries')} to {args.out}.")
    return 0
