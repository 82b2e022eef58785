"""Results to standard output, and all else to standard error."""

import argparse
import json
import sys
from collections.abc import Mapping
from typing import Any

from vocabframe.cli.failures import described
from vocabframe.show.text import printable


def add_folder(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", default="output", metavar="DIR", help="default: output")
    add_force(parser)


def add_force(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="replace files that are not ours")


def tell(message: str) -> None:
    clear = "\r\x1b[K" if sys.stderr.isatty() else ""  # of the progress line
    sys.stderr.write(f"{clear}{printable(message)}\n")  # in one piece, as progress may cut in


def show(
    args: argparse.Namespace, facts: Mapping[str, Any], text: str, error: Exception | None = None
) -> None:
    """Print a command's result: `facts` under --json, else `text`.

    The `error` of a failed gate joins the facts. The caller tells of it, and returns 1.
    """
    if args.json:
        print_json({**facts, "error": described(error)} if error else facts)
    elif not args.quiet:
        print(printable(text))


def print_json(facts: Mapping[str, Any]) -> None:
    print(json.dumps(dict(facts), indent=2))
