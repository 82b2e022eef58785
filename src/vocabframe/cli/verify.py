"""Check a result's files against each other, and against the corpus

examples:
  vocabframe verify output
  vocabframe verify output corpus/
"""

import argparse

import vocabframe as vf
from vocabframe.cli import options
from vocabframe.cli.output import show, tell
from vocabframe.errors import GateError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="what build, harris or trim wrote")
    options.add_sources(parser)
    options.add_json(parser)
    options.add_corpus_options(parser)


def run(args: argparse.Namespace) -> int:
    sources = options.sources(args, required=False)
    result = vf.verify(args.folder, sources, **options.corpus_options(args))
    sound = "The files agree with each other" + (" and the corpus." if result.recounted else ".")
    facts = {"ok": result.ok, "recounted": result.recounted, "problems": result.problems}
    error = None if result.ok else GateError("\n".join(result.problems))
    show(args, facts, str(error or sound), error)
    if error and args.quiet:
        tell(f"failed: {error}")
    return 0 if result.ok else 1
