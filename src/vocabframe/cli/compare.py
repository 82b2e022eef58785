"""Put tokenizers side by side on the same text

examples:
  vocabframe compare output openai-community/gpt2 --on news/ code/
  vocabframe compare output tokenizer.json --on eng.txt deu.txt hin.txt --parallel
"""

import argparse

import vocabframe as vf
from vocabframe.cli import options
from vocabframe.cli.output import show


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "tokenizers",
        nargs="+",
        metavar="TOKENIZER",
        help="a result's folder; or a tokenizer.json, its folder or its hub name",
    )
    add(
        "--on",
        nargs="+",
        action="extend",
        default=[],
        metavar="SOURCE",
        help="a file, folder, archive, glob or URL; each gets its own rows",
    )
    add("--parallel", action="store_true", help="the sources say the same: add cost and Gini")
    add("--by-source", action="store_true", help="give each file within a source its own rows")
    options.add_json(parser)
    options.add_corpus_options(parser)


def run(args: argparse.Namespace) -> int:
    if not args.on and args.manifest is None:
        args.usage_error("give the text after the tokenizers, with --on SOURCE or --manifest")
    result = vf.compare(
        args.tokenizers,
        args.on,
        parallel=args.parallel,
        by_source=args.by_source,
        **options.corpus_options(args),
    )
    show(args, result.facts, str(result))
    return 0
