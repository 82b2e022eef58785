"""Turn IDs back into text

BOS is dropped and nothing is added, not even a line end.

examples:
  vocabframe encode output notes.txt | vocabframe decode output
  vocabframe decode output tokens.bin
"""

import argparse
import sys

import vocabframe as vf
from vocabframe.cli import options
from vocabframe.cli.encode import open_input
from vocabframe.cli.output import show


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="what build, harris or trim wrote")
    parser.add_argument(
        "file",
        nargs="?",
        default="-",
        metavar="FILE",
        help="IDs separated by blanks, or what `encode --out` wrote (default: standard input)",
    )
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from vocabframe.coding.flat import read_tokens
    from vocabframe.coding.text import checked_ids, parse_ids
    from vocabframe.methods import method_of

    vocabulary = vf.load(args.folder)
    ids = None if args.file == "-" else read_tokens(args.file, vocabulary)
    if ids is None:
        with open_input(args.file) as file:
            ids = parse_ids(file.read(), "standard input" if args.file == "-" else args.file)
    parts = method_of(vocabulary).codec().decode(checked_ids(ids, len(vocabulary)))
    if args.json:
        show(args, {"text": b"".join(parts).decode(errors="replace")}, "")
    else:
        sys.stdout.buffer.writelines(parts)
    return 0
