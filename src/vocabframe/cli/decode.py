"""Turn IDs back into text

BOS is dropped and nothing is added, not even a line end.

examples:
  vocabframe encode output notes.txt | vocabframe decode output
  vocabframe decode output tokens.bin
"""

import argparse
import sys

from vocabframe.cli import options
from vocabframe.cli.encode import add_tokenizer, open_input
from vocabframe.cli.output import show


def configure(parser: argparse.ArgumentParser) -> None:
    add_tokenizer(parser)
    parser.add_argument(
        "file",
        nargs="?",
        default="-",
        metavar="FILE",
        help="IDs separated by blanks, or what `encode --out` wrote (default: standard input)",
    )
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from vocabframe.coding.framing import checked_ids, parse_ids
    from vocabframe.coding.opening import open_tokenizer
    from vocabframe.coding.token_files import read_tokens

    opened = open_tokenizer(args.folder, args.revision)
    stored = None if args.file == "-" else read_tokens(args.file, opened)
    ids, starts = stored or (None, ())
    if ids is None:
        with open_input(args.file) as file:
            ids = parse_ids(file.read(), "standard input" if args.file == "-" else args.file)
    parts = opened.codec.decode(checked_ids(ids, opened.codec.size), starts)
    if args.json:
        show(args, {"text": b"".join(parts).decode(errors="replace")}, "")
    else:
        sys.stdout.buffer.writelines(parts)
    return 0
