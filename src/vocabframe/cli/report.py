"""Write one HTML file with a vocabulary's summary, plots and searchable entries

It needs the extra `notebook`; the file needs no network.

examples:
  vocabframe report output --out report.html
"""

import argparse

import vocabframe as vf
from vocabframe.cli import options
from vocabframe.cli.output import show
from vocabframe.show.text import plural


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="what build, harris or trim wrote")
    parser.add_argument("--out", default="report.html", metavar="FILE", help="default: report.html")
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    vocabulary = vf.load(args.folder)
    vf.report(vocabulary, args.out)
    size = plural(len(vocabulary), "entry", "entries")
    show(
        args, {"out": args.out, "size": len(vocabulary)}, f"Wrote a report on {size} to {args.out}."
    )
    return 0
